"""The embedders' speed beside conseal's, from a grey cover to its stego, in CPU time. Needs the `benchmarks` extra."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import click
import conseal
import numpy as np

from benchmarks.tools import table
from glsnet_tf.embedders import make_embedder, works_on_jpeg
from pipelines.data.datasets import image_files
from pipelines.io import dct, images, jpeg
from pipelines.io.images import Pixels

PAYLOAD, QUALITY = 0.4, 75
NAMES = "suniward", "hill", "wow", "mipod", "juniward", "uerd", "nsf5"


def our_call(name: str, pixels: Pixels) -> Callable[[], object]:
    spec = f"{name}:{PAYLOAD}"
    cover = jpeg.compress(pixels, QUALITY) if works_on_jpeg(spec) else pixels
    return partial(make_embedder(spec), cover, np.random.default_rng(0))


def conseal_call(name: str, pixels: Pixels) -> Callable[[], object]:
    luma = jpeg.compress(pixels, QUALITY).luma
    blocks = conseal.tools.dct.jpegio_to_jpeglib(luma.coefficients)
    decompressed = np.rint(dct.decompress(luma.coefficients, luma.table)).clip(0, 255).astype(np.uint8)
    inputs = {"juniward": (decompressed, blocks, luma.table), "uerd": (blocks, luma.table), "nsf5": (blocks,)}
    method = conseal.nsF5 if name == "nsf5" else getattr(conseal, name)
    return partial(method.simulate_single_channel, *inputs.get(name, (pixels,)), alpha=PAYLOAD, seed=0)


def cpu_milliseconds(calls: list[Callable[[], object]], repeats: int) -> float:
    """The mean over the calls. A first call is left out, because it may compile or import."""
    calls[0]()
    started = time.process_time()
    for call in calls * repeats:
        call()
    return 1000 * (time.process_time() - started) / (len(calls) * repeats)


def rows(data: str, count: int) -> Iterator[list[object]]:
    covers = [images.with_channels(images.load(file).pixels, 1)[..., 0] for file in image_files(data)[:count]]
    height, width = covers[0].shape
    for name in NAMES:
        ours = cpu_milliseconds([our_call(name, cover) for cover in covers], 10)
        theirs = cpu_milliseconds([conseal_call(name, cover) for cover in covers], 1)
        yield [f"{width}×{height}", f"`{name}`", f"{ours:.1f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.0f}×"]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
@click.option("--count", default=3, show_default=True, help="Covers to take from each data set.")
def main(data: tuple[str, ...], count: int) -> None:
    warnings.filterwarnings("ignore", module="conseal")
    table(["Size", "Embedder", "stego", "conseal", "Ratio"], (row for source in data for row in rows(source, count)))


if __name__ == "__main__":
    main()
