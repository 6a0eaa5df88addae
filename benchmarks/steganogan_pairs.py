"""Write cover/ and stego/ folders with SteganoGAN's published weights and a random text in each image.

Install it with `pip install --no-deps steganogan==0.1.3 reedsolo==0.3 torch imageio tqdm`, apart from this project's
packages: its own pins are too old to be met.
"""

import functools
import os
import shutil
import string
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels

ARCHITECTURES = "dense", "residual", "basic"


@functools.cache
def _model(architecture: str) -> Any:
    import torch
    from steganogan import SteganoGAN

    # The published files are whole pickled objects, with optimisers that today's PyTorch cannot restore.
    with (
        mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"),
        mock.patch.object(torch.optim.Adam, "__setstate__", lambda *_: None),
        warnings.catch_warnings(action="ignore"),
    ):
        model = SteganoGAN.load(architecture, cuda=False)
    model.encoder.requires_grad_(False)
    model.decoder.requires_grad_(False)
    return model


def embed(cover: Pixels, random: np.random.Generator, architecture: str = "dense") -> Pixels:
    return hide(cover, "".join(random.choice(list(string.ascii_letters + " "), random.integers(20, 200))), architecture)


def hide(cover: Pixels, text: str, architecture: str = "dense") -> Pixels:
    """An RGB stego. SteganoGAN repeats the text until it fills the cover."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        given, made = Path(folder, "cover.bmp"), Path(folder, "stego.bmp")
        images.to_pillow(cover).save(given)
        _model(architecture).encode(str(given), str(made), text)
        return images.load(made).pixels


def find(stego: Pixels) -> str | None:
    """The text that the dense model's own `decode` finds."""
    from steganogan import models, utils

    # Its comparison gave whole numbers in the PyTorch of its day, and now gives booleans.
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
        mock.patch.object(models, "bits_to_bytearray", lambda bits: utils.bits_to_bytearray([*map(int, bits)])),
    ):
        images.to_pillow(stego).save(path := Path(folder, "stego.bmp"))
        try:
            return str(_model("dense").decode(str(path)))
        except ValueError:
            return None


def wrong_share(stego: Pixels, text: str) -> float:
    """The share of bits that the dense model's decoder reads wrongly, before its error correction."""
    import torch

    model, (height, width) = _model("dense"), stego.shape[:2]
    read = model.decoder(torch.tensor(stego / 255, dtype=torch.float32).permute(2, 1, 0)[None]) > 0
    return float((read != model._make_payload(height, width, model.data_depth, text)).float().mean())


@click.command(help=__doc__)
@click.option("--architecture", type=click.Choice(ARCHITECTURES), default="dense", show_default=True)
@click.option("--count", type=int, help="Take only the first covers.")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.argument("data")
def main(architecture: str, count: int | None, output: Path, data: str) -> None:
    for side in ("cover", "stego"):
        (output / side).mkdir(parents=True)
    for seed, file in enumerate(image_files(data)[:count]):
        shutil.copyfile(file, output / "cover" / file.name)
        stego = embed(images.load(file).pixels, np.random.default_rng([seed, *file.name.encode()]), architecture)
        images.save(images.Picture(stego), output / "stego" / f"{file.stem}.png", sync=False)


if __name__ == "__main__":
    main()
