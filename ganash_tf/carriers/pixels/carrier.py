"""The pixel codec as a `Carrier`: it picks the model for an image, and writes PNGs."""

from collections.abc import Iterator
from functools import cached_property

from ganash_tf import channels
from ganash_tf.carriers.pixels import codec
from ganash_tf.carriers.pngs import PngStego, first_message
from ganash_tf.carriers.protocol import InputImage, Stego
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import MODELS, Model
from pipelines.io.files import StrPath
from pipelines.io.images import Picture
from pipelines.runs.catalogue import Selection


class PixelCarrier:
    def __init__(self, run: StrPath | None) -> None:
        self._run = run

    @cached_property
    def _models(self) -> Selection[Model]:
        return MODELS.select(self._run)

    def capacity(self, cover: InputImage) -> int:
        return codec.capacity(*channels.writer_for(self._models, cover.stored))

    def discreet_capacity(self, cover: InputImage) -> int:
        from ganash_tf.carriers.pixels.discretion import discreet_bytes

        model, picture = channels.writer_for(self._models, cover.stored)
        # No size of message has been shown to be hard to detect with the other encoders.
        return min(discreet_bytes(picture), codec.capacity(model, picture)) if model.recipe.balanced else 0

    def embed(self, cover: InputImage, message: Message, password: bytes | None) -> Stego:
        stego = codec.embed(*channels.writer_for(self._models, cover.upright), message, password)
        return PngStego(channels.like(cover.upright, stego))

    def extract(self, stego: InputImage, password: bytes | None) -> Message | None:
        return first_message(codec.extract, self._readers(stego), password)

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        if password is None:
            return any(codec.holds_message(model, view, None) for model, view in self._readers(image))
        # Each try costs an Argon2id call, so only the likeliest is made.
        likeliest = next(self._readers(image), None)
        return likeliest is not None and codec.holds_message(*likeliest, password)

    def _readers(self, image: InputImage) -> Iterator[tuple[Model, Picture]]:
        if image.lossy:
            return
        for picture in image.views():
            # Each model that is tried costs Argon2id calls, so a colourful picture skips the grey one.
            least = max(model.channels for model in self._models.models) if _is_colourful(picture) else 1
            readers = self._models.readers(channels.narrowed(self._models, picture))
            yield from (reader for reader in readers if reader[0].channels >= least)


def _is_colourful(picture: Picture) -> bool:
    few = picture.pixels[::16, ::16]
    return picture.alpha is None and bool((few != few[..., :1]).any(axis=2).mean() > 0.5)
