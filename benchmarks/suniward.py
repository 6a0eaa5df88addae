"""S-UNIWARD's speed beside conseal's, in one run. Needs the `benchmarks` extra."""

from collections.abc import Callable, Iterator
from functools import partial

import click
import conseal
import numpy as np

from benchmarks.tools import milliseconds, table
from glsnet_tf.embedders import suniward
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels


def rows(data: str) -> Iterator[list[object]]:
    covers = [images.with_channels(images.load(file).pixels, 1)[..., 0] for file in image_files(data)[:3]]
    random = np.random.default_rng(0)
    jobs: dict[str, list[Callable[[Pixels], object]]] = {
        "costs": [suniward.costs, conseal.suniward.compute_cost_adjusted],
        "stego at 0.4 bpp": [
            partial(suniward.embed, payload=0.4, random=random),
            partial(conseal.suniward.simulate_single_channel, alpha=0.4, seed=0),
        ],
    }
    for name, functions in jobs.items():
        ours, theirs = (
            np.mean([milliseconds(partial(function, cover), repeats) for cover in covers])
            for function, repeats in zip(functions, (15, 1), strict=True)
        )
        yield ["{1}×{0}".format(*covers[0].shape), name, f"{ours:.2f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.0f}×"]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
def main(data: tuple[str, ...]) -> None:
    table(["Size", "Job", "stego", "conseal", "Ratio"], (row for source in data for row in rows(source)))


if __name__ == "__main__":
    main()
