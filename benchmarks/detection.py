"""The share of images that `detect` flags, by source and embedder."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.tools import made_up_covers, table
from glsnet_tf import detect
from glsnet_tf.embedders import make_embedder
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores

SPECS = ["baluja", "lsb", "ganash", "lsb:0.4", "lsbm:0.4", "ganash:1.0", "ganash:0.1", "suniward:0.4"]


def flagged(pictures: list[Pixels]) -> str:
    return f"{np.mean([bool(verdict.stego) for verdict in detect(pictures)]):.1%}"


def stegos(covers: list[Pixels], spec: str) -> list[Pixels]:
    embed = make_embedder(spec, secrets=covers)
    return map_on_all_cores(lambda index: embed(covers[index], np.random.default_rng(index)), range(len(covers)), spec)


def rows(sources: tuple[str, ...]) -> Iterator[list[object]]:
    for data in sources:
        loaded = [images.load(file).pixels for file in image_files(data)]
        for channels in sorted({1, loaded[0].shape[2]}, reverse=True):
            covers = [images.with_channels(pixels, channels) for pixels in loaded]
            name = f"{Path(data).name}, {'grey' if channels == 1 else 'colour'} ({len(covers)})"
            yield [name, flagged(covers), *(flagged(stegos(covers, spec)) for spec in SPECS)]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
def main(data: tuple[str, ...]) -> None:
    table(["Covers", "Clean", *SPECS], rows(data))
    made_up = made_up_covers()
    verdicts = zip(made_up, detect(made_up.values()), strict=True)
    table(["Cover", "Flagged", "Familiar"], ([name, verdict.stego, verdict.familiar] for name, verdict in verdicts))


if __name__ == "__main__":
    main()
