"""The hiding methods that are measured, each with the map of likely changes that its detectors are shown."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import steghide
from benchmarks.secrecy.covers import Cover
from ganash_tf.carriers.jpeg.covers import Cover as JpegCover
from ganash_tf.gan.model import MODELS
from glsnet_tf import embedders
from glsnet_tf.embedders import own
from glsnet_tf.embedders.simulators import Simulator
from pipelines.arrays import Floats
from pipelines.errors import StegoError
from pipelines.io import images, jpeg

GANASH = "ganash", "ganash-no-network", "ganash-side-informed"

# From a cover and a payload to a stego of the kind of `cover.image`. A refusal is a `StegoError`.
Embed = Callable[[Cover, str, np.random.Generator], Any]
# From the image being judged and the rate to each sample's chance of a change.
Chances = Callable[[Any, float], Floats]


@dataclass(frozen=True)
class Method:
    embed: Embed
    chances: Chances


def chances_of(simulator: Simulator[Any]) -> Chances:
    def chances(image: Any, rate: float) -> Floats:
        return np.atleast_3d(np.add(*simulator.probabilities(image, simulator.costs(image), rate)))

    return chances


def usual_chances(image: Any, rate: float) -> Floats:
    """HILL's for pixels and J-UNIWARD's for a JPEG."""
    return chances_of(embedders.juniward if isinstance(image, jpeg.Jpeg) else embedders.hill)(image, rate)


def _brightness_chances(image: Any, rate: float) -> Floats:
    """GANash starts from the costs of a picture's brightness, not of each channel."""
    return usual_chances(image if isinstance(image, jpeg.Jpeg) else images.with_channels(image, 1), rate)


def _even_chances(image: Any, rate: float) -> Floats:
    """For a tool that ignores the content: every pixel, or every non-zero coefficient."""
    usable = image.luma.coefficients[..., None] != 0 if isinstance(image, jpeg.Jpeg) else np.ones(image.shape)
    return (usable * min(rate / 2, 0.5)).astype(np.float32)


def _steghide(cover: Cover, payload: str, random: np.random.Generator) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        clean, hidden = (Path(folder, name + (".jpg" if cover.compressed else ".bmp")) for name in ("cover", "stego"))
        if isinstance(cover.image, jpeg.Jpeg):
            jpeg.save(cover.image, clean, sync=False)
        else:
            images.to_pillow(cover.pixels).save(clean)
        if not steghide.embed(clean, hidden, cover.length(payload), random):
            raise StegoError("steghide refused the cover.")
        return jpeg.read(hidden) if cover.compressed else images.load(hidden).pixels


def _from_folder(folder: Path) -> Embed:
    """Stegos with their covers' stems, as PNG or JPEG. Covers without one are left out."""

    def embed(cover: Cover, payload: str, random: np.random.Generator) -> Any:
        path = folder / (cover.photo.stem + (".jpg" if cover.compressed else ".png"))
        return jpeg.read(path) if cover.compressed else images.load(path).pixels

    return embed


def _ganash(model: str | None, *, use_network: bool, knows_pixels: bool) -> Embed:
    """With `knows_pixels`, a JPEG's sender has the picture that it was compressed from."""
    models = MODELS.select(model)

    def embed(cover: Cover, payload: str, random: np.random.Generator) -> Any:
        if not isinstance(cover.image, jpeg.Jpeg):
            return own.in_pixels(models, cover.pixels, cover.length(payload), random, use_network=use_network)
        known = JpegCover(cover.image, cover.pixels[..., 0] if knows_pixels else None)
        return own.in_jpeg(known, cover.length(payload), random, use_network=use_network)

    return embed


def named(name: str, model: str | None = None) -> Method:
    """`name` is one of `GANASH`, another embedder's, `steghide`, or a folder of stegos."""
    if name in GANASH:
        ours = _ganash(model, use_network=name != GANASH[1], knows_pixels=name == GANASH[2])
        return Method(ours, _brightness_chances)
    if name == "steghide":
        return Method(_steghide, _even_chances)
    if Path(name).is_dir():
        return Method(_from_folder(Path(name)), usual_chances)

    def embed(cover: Cover, payload: str, random: np.random.Generator) -> Any:
        return embedders.make_embedder(f"{name}:{cover.rate(payload)}")(cover.image, random)

    return Method(embed, chances_of(embedders.suniward) if name == "suniward" else usual_chances)
