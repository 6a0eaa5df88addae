"""The learned codec as a `Carrier`: it picks the model for an image, and writes PNGs."""

from collections.abc import Iterator
from functools import cached_property

from ganash_tf import channels
from ganash_tf.carriers.learned import codec
from ganash_tf.carriers.learned.model import DENSE_MODELS, DenseModel
from ganash_tf.carriers.pngs import PngStego, first_message
from ganash_tf.carriers.protocol import InputImage, Stego
from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.images import Picture
from pipelines.runs.catalogue import Selection


class LearnedCarrier:
    def __init__(self, run: StrPath | None) -> None:
        self._run = run

    @cached_property
    def _models(self) -> Selection[DenseModel]:
        return DENSE_MODELS.select(self._run)

    def capacity(self, cover: InputImage) -> int:
        return codec.capacity(*writer_for(self._models, cover.upright))

    def discreet_capacity(self, cover: InputImage) -> int:
        return 0

    def embed(self, cover: InputImage, message: Message, password: bytes | None) -> Stego:
        stego = codec.embed(*writer_for(self._models, cover.upright), message, password)
        return PngStego(channels.like(cover.upright, stego))

    def extract(self, stego: InputImage, password: bytes | None) -> Message | None:
        return first_message(codec.extract, self._readers(stego), password)

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        return any(codec.open_header(model, view, password) for model, view in self._readers(image))

    def holds_any_message(self, image: InputImage) -> bool:
        """Whether it holds a message under any password. That shows, as the header is not encrypted."""
        return any(codec.has_header(model, view) for model, view in self._readers(image))

    def _readers(self, image: InputImage) -> Iterator[tuple[DenseModel, Picture]]:
        if not image.lossy and not self._models.models[0].recipe.sparse:
            for picture in image.views():
                yield from self._models.readers(picture)


def writer_for(models: Selection[DenseModel], cover: Picture) -> tuple[DenseModel, Picture]:
    """The model that writes, and the cover as that model sees it."""
    if models.models[0].channels == 3 and images.without_idle_colour(cover.pixels).shape[2] == 1:
        raise StegoError(
            f"{cover.name} is grey, and this model would tint it. Use a colour cover, or leave out --model."
        )
    return channels.writer_for(models, cover)
