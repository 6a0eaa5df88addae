"""Make the pairs that the shipped detectors are trained on, and print the `--from` options that name them."""

import tempfile
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.tools import drawing
from glsnet_tf import make_pairs
from pipelines.data.datasets import all_image_files
from pipelines.data.samples import sample_photo
from pipelines.io import images
from pipelines.io.images import Pixels

# Bits per sample where a payload is given, so that grey and colour are equally hard.
EMBEDDERS = [("baluja", None), ("lsb", None), ("ganash", None), ("lsb", 0.4), ("ganash", 0.4), ("suniward", 0.4)]
_DRAWINGS_PER_PHOTO = 0.04
_UNCOMPRESSED_SAMPLES = ("astronaut.png", "chelsea.png", "ihc.png", "motorcycle_left.png")


def grainy(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """With colour noise like a sensor's, which JPEG and downscaled photos have lost."""
    noise = cv2.GaussianBlur(random.standard_normal(pixels.shape), (0, 0), random.uniform(0.42, 0.9))
    noise += random.choice([0, 0.5, 1]) * noise.sum(axis=2, keepdims=True)
    return np.rint(pixels + noise * random.uniform(0.5, 5) / noise.std()).clip(0, 255).astype(np.uint8)


def write_covers(data: tuple[str, ...], channels: int, folder: Path) -> None:
    files, random = all_image_files(data), np.random.default_rng(0)
    photos = [images.with_channels(images.load(file).pixels, channels) for file in files]
    if channels == 3:
        photos = [grainy(pixels, random) if index % 2 else pixels for index, pixels in enumerate(photos)]
        photos += map(sample_photo, _UNCOMPRESSED_SAMPLES)
    for index, pixels in enumerate(photos):
        images.save(images.Picture(pixels), folder / f"{index}.png", sync=False)
    for index in range(max(int(len(files) * _DRAWINGS_PER_PHOTO), 24)):
        drawing(random).convert("L" if channels == 1 else "RGB").save(folder / f"drawing-{index}.png")


@click.command(help=__doc__)
@click.option("--grey", is_flag=True)
@click.option("--count", type=int, help="Covers for each embedder.")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.argument("data", nargs=-1, required=True)
def main(grey: bool, count: int | None, output: Path, data: tuple[str, ...]) -> None:
    channels = 1 if grey else 3
    with tempfile.TemporaryDirectory() as covers:
        write_covers(data, channels, Path(covers))
        for seed, (name, payload) in enumerate(EMBEDDERS):
            spec = name if payload is None else f"{name}:{payload * channels:g}"
            make_pairs(covers, spec, output / spec.replace(":", "-"), count=count, seed=seed)
            print("--from", output / spec.replace(":", "-"))


if __name__ == "__main__":
    main()
