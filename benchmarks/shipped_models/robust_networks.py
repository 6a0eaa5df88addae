"""Train the robust carrier's two networks, and store them in the package."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.shipped_models import robust_examples
from benchmarks.shipped_models.robust_examples import Example, Random
from ganash_tf.carriers.robust import forecast, trust
from pipelines.data.scanning import scan
from pipelines.io.images import Pixels
from pipelines.runs import config, run_folder
from pipelines.train import backend

_CROP, _CROPS_EACH, _BATCH = 11, 8, 32


def crops(
    make: Callable[[Pixels, Random], Iterator[Example]], sources: Sequence[Path], photos: int, random: Random
) -> list[Any]:
    """Inputs and labels, each (crops, side, side, channels)."""
    found = []
    for _ in range(photos):
        for example in make(robust_examples.made_up_photo(sources, random), random):
            for top, left in random.integers(np.array(example[0].shape[:2]) - _CROP + 1, size=(_CROPS_EACH, 2)):
                found.append([part[top : top + _CROP, left : left + _CROP].astype(np.float32) for part in example])
    return [np.stack(parts) for parts in zip(*found, strict=True)]


def block_network(inputs: int, width: int, outputs: int) -> Any:
    """Each block's outputs come from its own features and a summary of the 5×5 blocks around it."""
    from keras import Input, Model, layers

    features = Input((None, None, inputs), name="features")
    own = layers.Conv2D(width, 1, activation="relu")(features)
    around = layers.Conv2D(16, 1, activation="relu")(own)
    for _ in range(2):
        around = layers.Conv2D(16, 3, padding="same", activation="relu")(around)
    mixed = layers.Conv2D(width, 1, activation="relu")(layers.Concatenate()([features, own, around]))
    return Model(features, layers.Conv2D(outputs, 1, kernel_initializer="zeros")(mixed))


def outlook_loss(labels: Any, outlook: Any) -> Any:
    """The squared error of the agreement that the outlook predicts."""
    from keras import ops

    return (forecast.agreement(outlook, labels[..., :1], labels[..., 1:2], ops) - labels[..., 2:]) ** 2


def trust_loss(evidence: Any, weights: Any) -> Any:
    """The cross-entropy of the true bits, in bits."""
    from keras import ops

    cosines, sines = ops.split(weights * evidence, 2, axis=-1)
    return ops.mean(ops.softplus(-cosines - sines), axis=-1) / np.log(2)


NETWORKS = {
    "outlook": (robust_examples.for_outlook, 48, 12, outlook_loss),
    "trust": (robust_examples.for_trust, 64, 30, trust_loss),
}


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--photos", default=250, help="Made up for each network.")
@click.option("--steps", default=6000)
def main(folders: tuple[Path, ...], photos: int, steps: int) -> None:
    exporter = backend.current()
    import keras

    keras.utils.set_random_seed(0)
    sources, random = [path for folder in folders for path in scan(folder)], np.random.default_rng(0)
    training: config.Training = {"seed": 0, "steps": steps, "minutes": None, "data": [path.name for path in folders]}
    trust.RUN_FOLDER.mkdir(exist_ok=True)
    run, result = run_folder.Run(trust.RUN_FOLDER, config.new(trust.RUN_KIND, training)), {}
    arrays: dict[str, Any] = {}
    for name, (make, width, outputs, loss) in NETWORKS.items():  # The second learns from marks that the first places.
        started = time.process_time()
        inputs, labels = crops(make, sources, photos, random)
        model = block_network(inputs.shape[-1], width, outputs)
        rate = keras.optimizers.schedules.CosineDecay(6e-3, steps)
        model.compile(keras.optimizers.AdamW(rate, weight_decay=0.02), loss, steps_per_execution=25)
        epochs = max(round(steps * _BATCH / (0.9 * len(inputs))), 1)
        history = model.fit(
            inputs, labels, _BATCH, epochs, verbose=2, validation_split=0.1, validation_freq=epochs
        ).history
        result[name] = {"held_out_loss": history["val_loss"][-1], "cpu_seconds": round(time.process_time() - started)}
        arrays |= {f"{name}/{index}": weights for index, weights in enumerate(model.get_weights())}
        run.save(run_folder.export_name(name), exporter.export(model))
        run.save_arrays(run_folder.WEIGHTS, arrays)
        run.update(recipe={"photos": photos}, result=result)
        run.save_config()


if __name__ == "__main__":
    main()
