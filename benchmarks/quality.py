"""Recovery, capacity and PSNR of the shipped hiders, through saved PNG files."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import ganash_tf
from benchmarks.tools import made_up_covers, mean_and_least, square, table
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.measure import metrics

_GREY_STEP = 6  # One in this many grey covers is used.


def saved_stego(cover: Pixels, size: int, path: Path) -> Pixels | None:
    """None unless the file gives the message back."""
    message = os.urandom(size)
    try:
        ganash_tf.encode(cover, message, path, force=True)
        return images.load(path).pixels if ganash_tf.decode(path) == message else None
    except ganash_tf.StegoError:
        return None


def ganash_rows(sets: dict[str, list[Pixels]], path: Path) -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    for name, covers in sets.items():
        exact, short, full, worst_tile = [], [], [], []
        for cover in covers:
            room = ganash_tf.capacity(cover)
            lengths = random.integers(room, size=max(3, 50 // len(covers))).tolist()
            exact += [saved_stego(cover, size, path) is not None for size in lengths]
            sparse, dense = saved_stego(square(cover), 100, path), saved_stego(cover, room, path)
            exact += [sparse is not None, dense is not None]
            if sparse is not None and dense is not None:
                short.append(metrics.psnr(square(cover), sparse))
                full.append(metrics.psnr(cover, dense))
                worst_tile.append(metrics.worst_tile_psnr(cover, dense))
        rate = 8 * ganash_tf.capacity(square(covers[0])) / 360**2
        figures = mean_and_least(short), mean_and_least(full), f"{min(worst_tile):.1f}"
        yield [f"{name} ({len(covers)})", f"{sum(exact)} of {len(exact)}", f"{rate:.3f}", *figures]


def baluja_row(name: str, pairs: list[tuple[Pixels, Pixels]], path: Path, model: Path | None = None) -> list[object]:
    cover_psnrs, secret_psnrs = [], []
    for cover, secret in pairs:
        ganash_tf.hide(cover, secret, path, model=model, force=True)
        cover_psnrs.append(metrics.psnr(cover, images.load(path).pixels))
        revealed = np.atleast_3d(ganash_tf.reveal(path, model=model))  # In grey, if the cover is.
        secret_psnrs.append(metrics.psnr(images.with_channels(secret, revealed.shape[2]), revealed))
    return [name, mean_and_least(cover_psnrs), mean_and_least(secret_psnrs)]


def overlap(first: Pixels, second: Pixels) -> tuple[Pixels, Pixels]:
    """Both cropped to the size that they share, so that neither is smoothed by scaling."""
    height, width = np.minimum(first.shape[:2], second.shape[:2])
    return first[:height, :width], second[:height, :width]


@click.command(help=__doc__)
@click.option("--colour", multiple=True, required=True, metavar="DATA")
@click.option("--grey", multiple=True, metavar="DATA")
@click.option("--untrained", type=Path, metavar="RUN", help="From `train-baluja --steps 1`, for the first colour set.")
def main(colour: tuple[str, ...], grey: tuple[str, ...], untrained: Path | None) -> None:
    sets = {
        Path(data).name: [
            images.with_channels(images.load(file).pixels, channels) for file in image_files(data)[::step]
        ]
        for channels, step, sources in ((3, 1, colour), (1, _GREY_STEP, grey))
        for data in sources
    }
    made_up = made_up_covers()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stego.png")
        header = ["Covers", "Exact", "Bits per pixel", "PSNR, 100 bytes", "PSNR, full", "Worst tile, full"]
        table(header, ganash_rows(sets | {name: [cover] for name, cover in made_up.items()}, path))

        pairs = {name: list(map(overlap, covers, covers[1:] + covers[:1])) for name, covers in sets.items()}
        photo = square(next(iter(sets.values()))[0])
        pairs |= {f"photo in {name}": [(made_up[name], photo)] for name in ("white", "noise")}
        pairs["screenshot in photo"] = [(photo, made_up["screenshot"])]
        rows = [baluja_row(name, found, path) for name, found in pairs.items()]
        if untrained:
            rows.append(baluja_row("untrained", next(iter(pairs.values())), path, untrained))
        table(["Pairs", "Cover PSNR", "Secret PSNR"], rows)


if __name__ == "__main__":
    main()
