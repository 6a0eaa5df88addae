"""Every way to make a stego, behind one signature. Payloads are random bits per pixel, over all channels together."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from PIL import ImageOps

from ganash_tf import pictures
from ganash_tf.baluja.model import MODELS as BALUJA_MODELS
from ganash_tf.carriers.pixels import codec
from ganash_tf.envelope import keys
from ganash_tf.gan.model import MODELS as GANASH_MODELS
from glsnet_tf.embedders import lsb, suniward
from pipelines.data.samples import sample_photo
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.images import ImageSource, Pixels

# From a grey or RGB cover and a source of randomness to a stego of the same shape.
Embedder: TypeAlias = Callable[[Pixels, np.random.Generator], Pixels]

_USAGE = "Use lsb[:BPP], lsbm[:BPP], suniward:BPP, ganash[:BPP] or baluja."


def make_embedder(spec: str, *, secrets: Sequence[ImageSource] = (), model: StrPath | None = None) -> Embedder:
    """`spec` is a name and a payload, such as `suniward:0.4`; without a payload the cover is filled.

    Baluja-Net hides one of the `secrets` in each cover. `model` is a run for it or for GANash.
    """
    name, payload = _parse(spec)
    if model is not None and name not in ("ganash", "baluja"):
        raise StegoError(f"{name} has no model. Leave out --model.")
    if name in ("lsb", "lsbm"):
        return _lsb(payload, matching=name == "lsbm")
    if name == "suniward" and payload is not None:
        return lambda cover, random: suniward.embed(cover, payload, random)
    if name == "ganash":
        return _ganash(payload, model)
    if name == "baluja" and payload is None:
        return _baluja(secrets, model)
    raise StegoError(f"{spec} is not an embedder. {_USAGE}")


def _parse(spec: str) -> tuple[str, float | None]:
    name, colon, number = spec.lower().partition(":")
    try:
        payload = float(number) if colon else None
    except ValueError:
        payload = math.nan
    if payload is not None and not 0 < payload < math.inf:
        raise StegoError(f"The payload in {spec} must be a number above zero, such as 0.4. {_USAGE}")
    return name, payload


def _bytes_for(payload: float, cover: Pixels) -> int:
    return int(payload * cover.shape[0] * cover.shape[1] / 8)


def _lsb(payload: float | None, *, matching: bool) -> Embedder:
    def embed(cover: Pixels, random: np.random.Generator) -> Pixels:
        size = lsb.capacity(cover) if payload is None else _bytes_for(payload, cover) - lsb.LENGTH_BYTES
        return lsb.embed(
            cover, _random_bytes(size, cover, random), random.bytes(16), matching=random if matching else None
        )

    return embed


def _random_bytes(size: int, cover: Pixels, random: np.random.Generator) -> bytes:
    if size > cover.size:
        raise StegoError("The payload is larger than the cover itself. Choose a lower one.")
    return random.bytes(max(size, 0))


def _ganash(payload: float | None, run: StrPath | None) -> Embedder:
    models = GANASH_MODELS.select(run)

    def embed(cover: Pixels, random: np.random.Generator) -> Pixels:
        picture = images.load(cover)
        model = models.writer(picture)
        size = codec.capacity(model, picture) if payload is None else _bytes_for(payload, cover)
        stego = codec.embed(
            model, picture, _random_bytes(size, cover, random), None, salt=random.bytes(keys.SALT_BYTES)
        )
        return stego.pixels.reshape(cover.shape)

    return embed


def _baluja(secrets: Sequence[ImageSource], run: StrPath | None) -> Embedder:
    models = BALUJA_MODELS.select(run)

    def embed(cover: Pixels, random: np.random.Generator) -> Pixels:
        picture = images.load(cover)
        stego = pictures.embed(
            models.writer(picture), picture, images.load(_draw_secret(secrets, picture.pixels, random))
        )[0]
        return stego.pixels.reshape(cover.shape)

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
            continue  # It is named when its own turn as a cover comes.
        if not np.array_equal(secret, cover):
            return secret
    return filled(sample_photo())
