"""GANash's Table II: LSB, SteganoGAN, the paper's GANash and ours at depths 3, 4 and 5.

The models are trained into the output folder. Give the same command again to go on.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

import ganash_tf
from benchmarks.tools import one_pass, square, table
from ganash_tf.carriers.pixels import codec
from ganash_tf.coding.symbols import Symbols
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import MODELS, Model
from pipelines.data.datasets import all_image_files
from pipelines.io import images
from pipelines.io.images import Picture, Pixels
from pipelines.measure import metrics
from pipelines.runs import run_folder

DEPTHS = (3, 4, 5)
PRESETS = ("steganogan", "paper", "default")
HEADER = ["Images", "Method", "Raw bpp", "Net bpp", "Wrong bits", "Exact", "Encode", "Decode"]
HEADER += ["MSE", "PSNR", "SSIM", "Correlation"]


@dataclass(frozen=True)
class Lsb:
    """Replaces the lowest bits of every pixel, shared among its channels. It has no header and no checks."""

    depth: int

    def _fields(self) -> Iterator[tuple[int, int, int]]:
        for channel in range(3):
            first, last = (self.depth * edge // 3 for edge in (channel, channel + 1))
            yield channel, first, 2 ** (last - first) - 1

    def embed_image(self, cover: Pixels, symbols: Symbols) -> Pixels:
        return np.dstack([cover[..., c] & (255 - mask) | symbols >> at & mask for c, at, mask in self._fields()])

    def read_image(self, stego: Pixels) -> Symbols:
        return np.bitwise_or.reduce([(stego[..., c] & mask) << at for c, at, mask in self._fields()])


def trained(preset: str, depth: int, data: tuple[str, ...], steps: int, output: Path) -> Path:
    shipped, folder = MODELS.folders[1], output / f"{preset}-{depth}"
    if (preset, depth) == ("default", 4):
        return shipped
    started = (folder / run_folder.CONFIG).exists()
    if not (started and "result" in run_folder.Run.open(folder, "ganash").config):
        options = ganash_tf.TrainingOptions(steps=None if preset == "default" else steps, seed=0, resume=started)
        init = shipped if preset == "default" else None
        ganash_tf.train(data, folder, preset=preset, depth=depth, init=init, options=options)
    return folder


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - started)


def measure(model: Model | Lsb, cover: Pixels, random: np.random.Generator) -> list[float]:
    """A full message through the codec where the model can carry one; otherwise one pass of random bits."""
    (stego, wrong), both = timed(one_pass, model, cover, random)
    reading = timed(model.read_image, stego)[1]
    net, times = model.depth * (wrong == 0), [both - reading, reading]
    if isinstance(model, Model):
        message = Message(random.bytes(codec.capacity(model, Picture(cover))))
        try:
            picture, writing = timed(codec.embed, model, Picture(cover), message, None)
            found, reading = timed(codec.extract, model, picture, None)
            stego, times = picture.pixels, [writing, reading]
            net = 8 * len(message.content) * (found == message) / cover[..., 0].size
        except ganash_tf.StegoError:
            net = 0
    difference = metrics.difference(cover, stego)
    return [net, wrong, *times, difference.mse, difference.psnr, difference.ssim, difference.correlation]


def row(name: str, model: Model | Lsb, covers: list[Pixels]) -> list[object]:
    random = np.random.default_rng(0)
    measure(model, covers[0], random)  # Loads the networks.
    columns = np.array([measure(model, cover, random) for cover in covers]).T
    net, wrong, writing, reading, mse, psnr, ssim, correlation = map(statistics.fmean, columns)
    recovery = f"{net:.2f}", f"{100 * wrong:.2g}%", f"{np.count_nonzero(columns[0])} of {len(covers)}"
    quality = f"{mse:.3g}", f"{psnr:.1f}", f"{ssim:.4f}", f"{correlation:.5f}"
    return [name, model.depth, *recovery, f"{writing:.3g} ms", f"{reading:.3g} ms", *quality]


@click.command(help=__doc__)
@click.option("--train", multiple=True, required=True, metavar="DATA")
@click.option("--validation", multiple=True, required=True, metavar="DATA")
@click.option("--lenna", required=True, metavar="IMAGE")
@click.option("--steps", default=6000, help="For each baseline.")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
def main(train: tuple[str, ...], validation: tuple[str, ...], lenna: str, steps: int, output: Path) -> None:
    folders = {(preset, depth): trained(preset, depth, train, steps, output) for preset in PRESETS for depth in DEPTHS}
    models: list[tuple[str, Model | Lsb]] = [("LSB", Lsb(depth)) for depth in DEPTHS]
    models += [(preset, MODELS.select(folder).models[0]) for (preset, _), folder in folders.items()]
    sets = {
        "Lenna": [square(images.load(lenna).pixels)],
        "Validation": [images.with_channels(images.load(file).pixels, 3) for file in all_image_files(validation)],
    }
    table(HEADER, ([name, *row(*model, covers)] for name, covers in sets.items() for model in models))


if __name__ == "__main__":
    main()
