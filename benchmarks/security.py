"""How well a detector that was trained against a method finds it, by payload and kind of cover.

One `srnet-lite` learns each method from real pairs at all payloads. Its head and threshold are then fitted to each
payload, and tested on other covers. Results are kept in the output folder, so the command can be stopped and repeated.
"""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.tools import drawing, one_pass, table
from ganash_tf.gan.model import MODELS
from glsnet_tf.embedders import Embedder, make_embedder
from glsnet_tf.fewshot import fitting, scoring
from glsnet_tf.fewshot.learning import learn
from glsnet_tf.fewshot.recipes import make_recipe
from glsnet_tf.fewshot.split import Case, Split
from glsnet_tf.fewshot.synthesis import MOST_EXAMPLES, store_examples
from glsnet_tf.fewshot.train import KIND
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.train.options import TrainingOptions
from pipelines.train.planning import open_job

SIDE = 256
PAYLOADS = {"100 bytes": 800 / SIDE**2, "0.1": 0.1, "0.4": 0.4, "1": 1.0, "Capacity": None}
METHODS = ("ganash", "lsbm", "suniward", "lsb")
_FULL_SUNIWARD = 1.0  # Bits per sample, as in full LSB: it has no capacity of its own.
_COUNTS = (800, 400)  # Covers to train and to test on, at most.
_DRAWINGS = (240, 100)

Covers = list[list[Pixels]]


def photo_covers(folders: tuple[str, str], channels: int) -> Covers:
    """Each photo's four corners, on the JPEG grid. Those of a photo stay next to each other."""

    def corners(pixels: Pixels) -> list[Pixels]:
        tops, lefts = ({0, (size - SIDE) // 16 * 16} if size >= SIDE else set() for size in pixels.shape[:2])
        return [pixels[top : top + SIDE, left : left + SIDE] for top in tops for left in lefts]

    parts = []
    for data, count in zip(folders, _COUNTS, strict=True):
        files = image_files(data)
        chosen = (
            images.load(files[index]).pixels for index in np.random.default_rng(0).permutation(len(files))[:count]
        )
        parts.append([tile for pixels in chosen for tile in corners(images.with_channels(pixels, channels))][:count])
    return parts


def flat_covers() -> Covers:
    random = np.random.default_rng(1)
    return [[images.from_pillow(drawing(random)) for _ in range(count)] for count in _DRAWINGS]


def embedders(method: str, channels: int) -> dict[str, Embedder]:
    """By payload. A method is one of `METHODS`, or a baseline's run, which changes every pixel at any payload."""
    if method not in METHODS:
        (model,) = MODELS.select(method).models
        return {"Capacity": lambda cover, random: one_pass(model, cover, random)[0]}
    full = f"suniward:{_FULL_SUNIWARD * channels}" if method == "suniward" else method
    return {name: make_embedder(f"{method}:{bits}" if bits else full) for name, bits in PAYLOADS.items()}


def write_pairs(covers: list[Pixels], embed: Embedder, folder: Path, seed: list[int]) -> list[Case]:
    folder.mkdir()

    def write(index: int) -> Case:
        case = Case(*(folder / f"{index}-{kind}.png" for kind in ("cover", "stego")))
        pair = covers[index], embed(covers[index], np.random.default_rng([*seed, index]))
        for pixels, path in zip(pair, case.files, strict=True):
            images.save(images.Picture(pixels), path, sync=False)
        return case

    return map_on_all_cores(write, range(len(covers)))


def accuracies(covers: Covers, method: str, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        scratch, splits = Path(name), {}
        for number, (payload, embed) in enumerate(embedders(method, covers[0][0].shape[2]).items()):
            known, test = (
                write_pairs(covers[part], embed, scratch / f"{number}-{part}", [number, part]) for part in (0, 1)
            )
            held = len(known) // 6
            splits[payload] = Split(known[held:], [], known[:held], test, None)
        # Each cover's payloads in turn, so that any first part of the list has them all.
        known = [case for cases in zip(*(split.real for split in splits.values()), strict=True) for case in cases]
        with open_job(KIND, scratch / "run", TrainingOptions(steps=steps, seed=0), {}) as job:
            recipe = make_recipe(on_gpu=False, generator="none", detector="srnet-lite")
            synthesiser, found = learn(job, recipe, Split(known, [], [], []), scratch).synthesiser, {}
            for payload, split in splits.items():
                examples = store_examples(
                    synthesiser, split.real, scratch / payload, count=MOST_EXAMPLES, seconds=math.inf, seed=0
                )
                fitted = fitting.fit(job.run, synthesiser, examples, None, split.validation)
                found[payload] = scoring.score(job.run, fitted, split, synthesiser)["accuracy"]
            return found


def rows(
    sources: dict[str, Callable[[], Covers]], methods: tuple[str, ...], steps: int, output: Path
) -> Iterator[list[object]]:
    output.mkdir(parents=True, exist_ok=True)
    for source, load in sources.items():
        # The baselines are colour models, and need photos.
        for method in (method for method in methods if method in METHODS or source == "jpeg"):
            kept = output / f"security-{source}-{Path(method).name}-{steps}.json"
            if not kept.exists():
                kept.write_text(json.dumps(accuracies(load(), method, steps)))
            found = json.loads(kept.read_text())
            yield [source, Path(method).name, *(f"{found[name]:.1%}" if name in found else "" for name in PAYLOADS)]


@click.command(help=__doc__)
@click.option("--grey", nargs=2, metavar="TRAIN TEST", help="Grey photos that were never JPEGs.")
@click.option("--jpeg", nargs=2, metavar="TRAIN TEST", help="Colour JPEGs.")
@click.option("--flat/--no-flat", default=True, help="Drawn screenshots.")
@click.option("--method", "methods", multiple=True, default=METHODS)
@click.option("--steps", default=1000)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
def main(
    grey: tuple[str, str] | None,
    jpeg: tuple[str, str] | None,
    flat: bool,
    methods: tuple[str, ...],
    steps: int,
    output: Path,
) -> None:
    sources: dict[str, Callable[[], Covers]] = {}
    if grey:
        sources["grey"] = lambda: photo_covers(grey, 1)
    if jpeg:
        sources["jpeg"] = lambda: photo_covers(jpeg, 3)
    if flat:
        sources["flat"] = flat_covers
    table(["Covers", "Method", *PAYLOADS], list(rows(sources, methods, steps, output)))


if __name__ == "__main__":
    main()
