"""Train one of the shipped starts of `srnet-lite`, on invented tools alone. Each pair has a tool of its own."""

import time
from dataclasses import asdict, replace
from pathlib import Path

import click
import numpy as np

from glsnet_tf.embedders.invented import invent
from glsnet_tf.fewshot.recipes import Recipe, make_recipe
from glsnet_tf.fewshot.train import KIND
from glsnet_tf.inputs.crops import crops_of_pair
from glsnet_tf.inputs.domain import Domain
from glsnet_tf.inputs.samples import Samples, windows
from glsnet_tf.inputs.views import TILE, view
from pipelines.data.datasets import all_image_files
from pipelines.io import images, jpeg
from pipelines.io.images import Pixels
from pipelines.runs import config
from pipelines.runs.run_folder import Run
from pipelines.train import backend

DOMAINS = {"grey": Domain(1), "colour": Domain(3), "jpeg": Domain(1, [75])}
_TILES_PER_FILE, _CROPS_PER_PAIR = 4, 12
# Making a pair takes a sixth of a step's time, so crops are kept and replaced a few at a time.
_STEPS_PER_ROUND, _PAIRS_PER_ROUND = 16, 6


def tiles_of(data: tuple[str, ...], channels: int, random: np.random.Generator) -> list[Pixels]:
    found = []
    for file in all_image_files(data):
        pixels = images.with_channels(images.load(file).pixels, channels)
        options = list(windows(pixels, TILE))
        found += [pixels[options[index]].copy() for index in random.permutation(len(options))[:_TILES_PER_FILE]]
    return found


def fresh_crops(tiles: list[Pixels], recipe: Recipe, random: np.random.Generator) -> Pixels:
    as_jpeg, pixels = bool(recipe.qualities), tiles[random.integers(len(tiles))]
    tool, quality = (
        invent(random, jpeg=as_jpeg, channels=recipe.channels),
        random.choice([75, int(random.integers(70, 96))]),
    )
    cover = Samples.of(jpeg.compress(pixels, quality) if as_jpeg else pixels)
    chances = tool.chances(cover)
    stego = tool.embed(cover, chances, random)
    pair = np.dstack([view(cover, chances), view(stego, tool.chances(stego))])
    return crops_of_pair(pair, recipe.crop, _CROPS_PER_PAIR, random, jpeg=as_jpeg)


@click.command(help=__doc__)
@click.option("--kind", type=click.Choice(DOMAINS), required=True)
@click.option("--minutes", type=float, required=True)
@click.option("--batch-size", default=32)
@click.option("--kept-pairs", default=4000)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.argument("data", nargs=-1, required=True)
def main(kind: str, minutes: float, batch_size: int, kept_pairs: int, output: Path, data: tuple[str, ...]) -> None:
    backend.start()
    from glsnet_tf.fewshot.losses import DetectorTrainer
    from pipelines.train import checkpoints

    recipe = make_recipe(on_gpu=False, detector="srnet-lite", generator="none").in_domain(DOMAINS[kind])
    recipe, random = replace(recipe, batch_size=batch_size), np.random.default_rng(0)
    tiles = tiles_of(data, recipe.channels, random)
    crops = np.concatenate([fresh_crops(tiles, recipe, random) for _ in range(kept_pairs)])
    trainer, steps, started = DetectorTrainer(recipe, 0), 0, time.monotonic()
    step = backend.current().compiled(trainer.train_step, xla=False)
    while (progress := (time.monotonic() - started) / 60 / minutes) < 1:
        trainer.progress.assign(progress)
        for _ in range(_PAIRS_PER_ROUND):
            crops[random.integers(len(crops), size=_CROPS_PER_PAIR)] = fresh_crops(tiles, recipe, random)
        for _ in range(_STEPS_PER_ROUND):
            step(crops[random.integers(len(crops), size=batch_size)])
        steps += _STEPS_PER_ROUND

    output.mkdir(exist_ok=True)
    run = Run(output, config.new(KIND.name, {"seed": 0, "steps": steps, "minutes": minutes}))
    run.update(recipe=asdict(recipe))
    checkpoints.save_weights(trainer, run)
    run.save_config()


if __name__ == "__main__":
    main()
