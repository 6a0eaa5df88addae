"""The figures in docs/jpeg.md."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

from benchmarks.secrecy.methods import usual_chances
from benchmarks.tools import table
from ganash_tf.carriers.jpeg import amounts
from ganash_tf.carriers.jpeg.carrier import JpegCarrier
from ganash_tf.carriers.jpeg.covers import Cover
from ganash_tf.envelope.frame import Message
from glsnet_tf import features
from glsnet_tf.decision.ridge import fit_ridges
from glsnet_tf.inputs.samples import Samples
from glsnet_tf.inputs.views import view
from pipelines.arrays import Floats
from pipelines.data.datasets import image_files
from pipelines.io import dct, images, jpeg
from pipelines.measure.metrics import auc, psnr, worst_tile_psnr
from pipelines.parallel import map_on_all_cores

_MAP_RATE = 0.4
_PARTS = 0.6, 0.7  # Where the pairs are divided: to train on, to choose with, and to judge.


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(help="Count the JPEGs whose scans are written back byte for byte.")
@click.argument("data")
def scans(data: str) -> None:
    def coded(content: bytes) -> list[bytes]:
        return [part.coded for part in jpeg.segments(content) if part.coded]

    same = [coded(path.read_bytes()) == coded(jpeg.to_bytes(jpeg.read(path))) for path in image_files(data)]
    print(f"{sum(same)} of {len(same)}")


@main.command(help="Fill photos to their capacity, and compare their luma with the cover's.")
@click.option("--photos", default=30)
@click.argument("data")
def full(photos: int, data: str) -> None:
    pictures = [images.load(path).pixels for path in image_files(data)[:photos]]

    def figures(cover: jpeg.Jpeg) -> list[float]:
        length = amounts.room(cover)
        pair = [Samples.of(image).pixels() for image in (cover, _stego(cover, length))]
        return [100 * length / len(jpeg.to_bytes(cover)), psnr(*pair), worst_tile_psnr(*pair)]

    def row(quality: int) -> list[str]:
        medians = np.median([figures(jpeg.compress(pixels, quality)) for pixels in pictures], axis=0)
        return [str(quality), *(f"{figure:.1f}" for figure in medians)]

    table(["Quality", "Capacity, % of the file", "PSNR", "Worst tile"], map(row, (50, 75, 90)))


@main.command(help="Train the hand-made features against messages of some multiples of the discreet capacity.")
@click.option("--quality", default=75)
@click.option("--side", default=256, help="Of the grey tiles that serve as covers.")
@click.option("--pairs", default=2000)
@click.argument("data")
@click.argument("multiples", nargs=-1, type=float, required=True)
def discreet(quality: int, side: int, pairs: int, data: str, multiples: tuple[float, ...]) -> None:
    def described(image: jpeg.Jpeg) -> Floats:
        return features.extract(view(Samples.of(image), usual_chances(image, _MAP_RATE)), quality)

    compressed = (jpeg.compress(tile, quality) for tile in _tiles(image_files(data), side))
    covers = list(itertools.islice((cover for cover in compressed if amounts.discreet_room(cover) > 0), pairs))
    clean = map_on_all_cores(described, covers)

    def row(multiple: float) -> list[str]:
        lengths = [min(int(multiple * amounts.discreet_room(cover)), amounts.room(cover)) for cover in covers]
        hidden = map_on_all_cores(lambda job: described(_stego(*job)), list(zip(covers, lengths, strict=True)))
        train, held, judged = np.split(np.stack([clean, hidden], axis=1), [int(cut * len(covers)) for cut in _PARTS])
        scores = max(fit_ridges(train), key=lambda ridge: auc(*ridge(held).T))(judged)
        accuracy = ((scores > np.median(scores)) == [False, True]).mean()
        return [f"{multiple:g}", f"{np.median(lengths):.0f}", str(len(covers)), f"{accuracy:.1%}"]

    table(["Multiple", "Median bytes", "Pairs", "Accuracy"], map(row, multiples))


def _stego(cover: jpeg.Jpeg, length: int) -> jpeg.Jpeg:
    random = np.random.default_rng([length, dct.nonzero_ac(cover.luma.coefficients)])
    return JpegCarrier().embed_in(Cover(cover), Message(random.bytes(length)), None, salt=random.bytes(16))


def _tiles(files: Sequence[Path], side: int) -> Iterator[images.Pixels]:
    for path in files:
        grey = images.with_channels(images.load(path).pixels, 1)
        for row, column in np.ndindex(len(grey) // side, grey.shape[1] // side):
            yield grey[side * row :, side * column :][:side, :side]


if __name__ == "__main__":
    main()
