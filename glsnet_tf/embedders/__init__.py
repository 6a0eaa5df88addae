"""Every way to make a stego, behind one signature: what detectors are trained against.

A payload is in random bits per pixel, over all channels together, or for JPEGs per non-zero AC coefficient of luma.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import ImageOps

from ganash_tf import carriers
from ganash_tf.baluja import codec as pictures
from ganash_tf.baluja.model import MODELS as BALUJA_MODELS
from ganash_tf.carriers.jpeg.covers import Cover
from ganash_tf.carriers.learned.model import DENSE_MODELS
from ganash_tf.gan.model import MODELS as GANASH_MODELS
from glsnet_tf.embedders import clustered, jsteg, lsb, own
from glsnet_tf.embedders.simulators import hill, juniward, mipod, nsf5, suniward, uerd, wow
from pipelines.data.samples import sample_photo
from pipelines.errors import StegoError
from pipelines.io import dct, images
from pipelines.io.files import StrPath
from pipelines.io.images import ImageSource, Pixels
from pipelines.io.jpeg import Jpeg

__all__ = [
    "Embedder", "clustered", "hill", "jsteg", "juniward", "lsb", "make_embedder", "mipod", "nsf5", "suniward",
    "uerd", "works_on_jpeg", "wow",
]  # fmt: skip

# From a cover and a source of randomness to a stego of the same kind: a grey or RGB array, or a `Jpeg`.
Embedder: TypeAlias = Callable[[Any, np.random.Generator], Any]

_SIMULATORS: dict[str, Callable[[Any, float, np.random.Generator], Any]] = {
    "suniward": suniward.embed, "hill": hill.embed, "cmd": clustered.embed, "wow": wow.embed, "mipod": mipod.embed,
    "juniward": juniward.embed, "uerd": uerd.embed, "nsf5": nsf5.embed,
}  # fmt: skip
_JPEG_NAMES = ("juniward", "uerd", "nsf5", "jsteg", "ganash-jpeg")
_USAGE = (
    "Use lsb, lsbm, ganash, ganash-jpeg or jsteg, with or without :BITS; "
    "suniward, hill, cmd, wow, mipod, juniward, uerd or nsf5, with it; or baluja."
)


def make_embedder(spec: str, *, secrets: Sequence[ImageSource] = (), model: StrPath | None = None) -> Embedder:
    """`spec` is a name and a payload, such as `suniward:0.4`; without a payload the cover is filled.

    Baluja-Net hides one of the `secrets` in each cover. `model` is a run for it or for GANash, or "paper".
    """
    name, payload = _parse(spec)
    if model is not None and name not in ("ganash", "baluja"):
        raise StegoError(f"{name} has no model. Leave out --model.")
    embed = _choose(name, payload, secrets, model)

    def checked(cover: Any, random: np.random.Generator) -> Any:
        _check_cover(name, cover)
        if not isinstance(random, np.random.Generator):
            raise StegoError("An embedder's randomness must be a NumPy generator, such as np.random.default_rng(0).")
        return embed(cover, random)

    return checked


def works_on_jpeg(spec: str) -> bool:
    """Whether the embedder takes and gives a `Jpeg`. The others take and give pixels."""
    return _parse(spec)[0] in _JPEG_NAMES


def _choose(name: str, payload: float | None, secrets: Sequence[ImageSource], model: StrPath | None) -> Embedder:
    if payload is not None and name in _SIMULATORS:
        return lambda cover, random: _SIMULATORS[name](cover, payload, random)
    if name == "jsteg":
        return lambda cover, random: jsteg.embed(cover, payload, random)
    if name == "ganash-jpeg":
        return _ganash_jpeg(payload)
    if name in ("lsb", "lsbm"):
        return _lsb(payload, matching=name == "lsbm")
    return _ganash(payload, model) if name == "ganash" else _baluja(secrets, model)


def _check_cover(name: str, cover: object) -> None:
    if name in _JPEG_NAMES:
        if not isinstance(cover, Jpeg):
            raise StegoError(f"{name} hides in a Jpeg. Get one from jpeg.read or jpeg.compress in pipelines.io.")
    elif not (isinstance(cover, np.ndarray) and cover.dtype == np.uint8 and cover.ndim in (2, 3) and cover.size):
        raise StegoError(f"{name} hides in a uint8 array of shape (height, width[, channels]).")


def _parse(spec: str) -> tuple[str, float | None]:
    if not isinstance(spec, str):
        raise StegoError(f"An embedder is named by a string, such as 'suniward:0.4'. {_USAGE}")
    name, colon, number = spec.lower().partition(":")
    try:
        payload = float(number) if colon else None
    except ValueError:
        payload = math.nan
    if payload is not None and not 0 < payload < math.inf:
        raise StegoError(f"The payload in {spec} must be a number above zero, such as 0.4. {_USAGE}")
    if name in _SIMULATORS and not colon:
        raise StegoError(f"{name} needs a payload in bits, such as {name}:0.4. {_USAGE}")
    if name not in ("lsb", "lsbm", "ganash", "ganash-jpeg", "jsteg", *(_SIMULATORS if colon else ["baluja"])):
        raise StegoError(f"{spec} is not an embedder. {_USAGE}")
    return name, payload


def _size(payload: float | None, units: int) -> int | None:
    """In bytes."""
    return None if payload is None else int(min(payload * units / 8, sys.maxsize))


def _lsb(payload: float | None, *, matching: bool) -> Embedder:
    def embed(cover: Pixels, random: np.random.Generator) -> Pixels:
        size = _size(payload, math.prod(cover.shape[:2]))
        if size is not None and size > cover.size:
            raise StegoError("The payload is larger than the cover itself. Choose a lower one.")
        message = random.bytes(max(lsb.capacity(cover) if size is None else size - lsb.LENGTH_BYTES, 0))
        return lsb.embed(cover, message, random.bytes(16), matching=random if matching else None)

    return embed


def _ganash(payload: float | None, model: StrPath | None) -> Embedder:
    embed: Callable[[Pixels, int | None, np.random.Generator], Pixels] = (
        functools.partial(own.by_dense_model, DENSE_MODELS.select(carriers.run_of(model)))
        if carriers.is_dense(model)
        else functools.partial(own.in_pixels, GANASH_MODELS.select(model))
    )
    return lambda cover, random: embed(cover, _size(payload, math.prod(cover.shape[:2])), random)


def _ganash_jpeg(payload: float | None) -> Embedder:
    return lambda cover, random: own.in_jpeg(
        Cover(cover), _size(payload, dct.nonzero_ac(cover.luma.coefficients)), random
    )


def _baluja(secrets: Sequence[ImageSource], run: StrPath | None) -> Embedder:
    models = BALUJA_MODELS.select(run)

    def embed(cover: Pixels, random: np.random.Generator) -> Pixels:
        picture = images.load(cover)
        secret = images.load(_draw_secret(secrets, picture.pixels, random))
        hiding, _ = pictures.embed(models.writer(picture), picture, secret)
        return hiding.stego.pixels.reshape(cover.shape)

    return embed


def _draw_secret(secrets: Sequence[ImageSource], cover: Pixels, random: np.random.Generator) -> Pixels:
    """Another image, cut and scaled to fill the cover. A lone cover gets the sample photo."""

    def filled(secret: Pixels) -> Pixels:
        image = images.to_pillow(images.with_channels(secret, cover.shape[2]))
        return images.from_pillow(ImageOps.fit(image, cover.shape[1::-1]))

    for index in random.permutation(len(secrets)):
        try:
            secret = filled(images.load(secrets[index]).pixels)
        except StegoError:
            continue  # `make_pairs` reports this file when it tries it as a cover.
        if not np.array_equal(secret, cover):
            return secret
    return filled(sample_photo())
