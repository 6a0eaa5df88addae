"""Train the network that the JPEG carrier balances its changes with, and replace the shipped weights.

It maximises the likelihood of clean photos' coefficients. JPEGs are taken as they are; other images are compressed.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ganash_tf.carriers.jpeg import blocks, likelihood
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.carriers.jpeg.likelihood import FEATURES, GUESSES
from pipelines.arrays import Floats
from pipelines.data.scanning import scan
from pipelines.io import dct, images, jpeg
from pipelines.train import backend

_SIDE = 32  # Of a crop, in blocks.
_MOST_FILES, _MOST_CROPS = 2000, 10  # From one folder, and from one file.
_USUAL_QUALITY, _USUAL_SHARE, _QUALITIES = 75, 0.3, (50, 101)
_HIDDEN, _BATCH, _RATE = 16, 512, 0.015

_DOWN, _ACROSS = np.divmod(np.arange(64), 8)
_USUAL_SIZES = (1.0 + _DOWN + _ACROSS) ** -1.2
# (modes, 1, 320). Filters are learned in these units, so one rate suits all. The 0 hides a coefficient from itself.
_UNITS = (_USUAL_SIZES[MODES, None] / np.tile(_USUAL_SIZES, 5) * (MODES[:, None] != np.arange(320)))[:, None]


def crops(files: Sequence[Path], random: np.random.Generator) -> Iterator[tuple[dct.Coefficients, Floats]]:
    """The blocks of each crop, and their steps."""
    for path in files:
        quality = _USUAL_QUALITY if random.random() < _USUAL_SHARE else int(random.integers(*_QUALITIES))
        luma = (jpeg.read(path) if jpeg.is_jpeg(path) else jpeg.compress(images.load(path).pixels, quality)).luma
        if min(luma.coefficients.shape) >= 8 * _SIDE:
            windows = sliding_window_view(luma.coefficients, (8 * _SIDE, 8 * _SIDE))[::8, ::8]
            for _ in range(min(luma.coefficients.size // (8 * _SIDE) ** 2, _MOST_CROPS)):
                window = windows[tuple(random.integers(windows.shape[:2]))]
                yield blocks.from_plane(window, _SIDE, _SIDE), luma.table.ravel().astype(np.float32)


def starting_values(random: np.random.Generator) -> dict[str, Any]:
    """The spread filters start from nearby modes: some from the block's own, and some from its neighbours'."""
    distances = np.tile(np.hypot(_DOWN[MODES, None] - _DOWN, _ACROSS[MODES, None] - _ACROSS), 5)
    nearness = -distances[:, None].repeat(GUESSES, axis=1)
    nearness[:, 0::2, 64:] -= 2
    nearness[:, 1::2, :64] -= 2
    nearness[:, 2:] = 0.4 * nearness[:, 2:] - 1.5
    return {
        "value_filters": random.normal(0, 0.1, nearness.shape),
        "spread_filters": random.normal(nearness / 8 - 0.3, 0.05),
        "hidden_kernel": random.normal(0, 0.3, (len(MODES), _HIDDEN, FEATURES)),
        "hidden_bias": np.zeros((len(MODES), _HIDDEN, 1)),
        "output_kernel": random.normal(0, 0.02, (len(MODES), GUESSES + 3, _HIDDEN)),
        "output_bias": np.tile([0.5] * GUESSES + [-1, 0, 0], (len(MODES), 1))[..., None],
    }


def train(pool: Sequence[tuple[dct.Coefficients, Floats]], steps: int, random: np.random.Generator) -> dict[str, Any]:
    engine = backend.current()
    import keras
    from keras import ops

    learned = {name: keras.Variable(start, dtype="float32") for name, start in starting_values(random).items()}
    warming = min(50, steps // 2)
    rate = keras.optimizers.schedules.CosineDecay(0.0, steps - warming, warmup_target=_RATE, warmup_steps=warming)
    optimizer = keras.optimizers.Adam(rate, beta_2=0.98)
    optimizer.build(list(learned.values()))

    def weights() -> dict[str, Any]:
        filters = {
            "value_filters": 0.1 * learned["value_filters"],
            "spread_filters": ops.exp(8 * learned["spread_filters"]),
        }
        units = _UNITS.astype(np.float32)
        plain = {name: ops.convert_to_tensor(variable) for name, variable in learned.items()}
        return plain | {name: ops.reshape(values * units, (-1, 320)) for name, values in filters.items()}

    def step(*shown: Any) -> Any:
        def objective() -> tuple[Any, Any]:
            predicted = likelihood.predict(weights(), *shown, ops=ops)
            bits = -ops.mean(ops.log(likelihood.of_offsets(*predicted, ops=ops))) / math.log(2)
            return bits, {"bits": bits}

        return engine.descend(optimizer, list(learned.values()), objective)

    all_blocks, tables = np.concatenate([crop for crop, _ in pool]), np.array([table for _, table in pool])
    crosses, compiled, losses = blocks.crosses(_SIDE, _SIDE), engine.compiled(step, xla=False), []
    for number in range(1, steps + 1):
        crop, place = random.integers([[len(pool)], [_SIDE**2]], size=(2, _BATCH), dtype=np.int32)
        shown = likelihood.inputs(all_blocks, crosses[place] + crop[:, None] * np.int32(_SIDE**2), tables[crop])
        losses.append(float(compiled(*map(ops.convert_to_tensor, shown))["bits"]))
        if number % 1000 == 0:
            print(f"step {number}: {np.mean(losses[-1000:]):.4f} bits per coefficient", flush=True)
    return {name: ops.convert_to_numpy(values) for name, values in weights().items()}


@click.command(help=__doc__)
@click.option("--steps", type=click.IntRange(2), default=10_000)
@click.option("-o", "--output", type=click.Path(path_type=Path), default=likelihood.WEIGHTS_FILE)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(steps: int, output: Path, folders: tuple[Path, ...]) -> None:
    files, random = [path for folder in folders for path in scan(folder)[:_MOST_FILES]], np.random.default_rng(0)
    weights = train(list(crops(files, random)), steps, random)
    np.savez_compressed(output, **{name: values.astype(np.float16) for name, values in weights.items()})


if __name__ == "__main__":
    main()
