"""What `encode` does with random bytes, in pixels or in a JPEG. The generator gives the salt too, so a seed repeats.

A `size` is the message's length in bytes, before the format's overhead. None fills the cover.
"""

import numpy as np

from ganash_tf import channels
from ganash_tf.carriers.jpeg import amounts
from ganash_tf.carriers.jpeg.carrier import JpegCarrier
from ganash_tf.carriers.jpeg.covers import Cover
from ganash_tf.carriers.learned import codec as learned
from ganash_tf.carriers.learned.carrier import writer_for
from ganash_tf.carriers.learned.model import DenseModel
from ganash_tf.carriers.pixels import codec
from ganash_tf.envelope import keys
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import Model
from pipelines.errors import TooLongError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.io.jpeg import Jpeg
from pipelines.runs.catalogue import Selection


def in_pixels(
    models: Selection[Model], cover: Pixels, size: int | None, random: np.random.Generator, *, use_network: bool = True
) -> Pixels:
    picture = images.load(cover)
    model, narrowed = channels.writer_for(models, picture)
    message = _message(size, codec.capacity(model, narrowed), random)
    stego = codec.embed(model, narrowed, message, None, random.bytes(keys.SALT_BYTES), balanced=use_network)
    return channels.like(picture, stego).pixels.reshape(cover.shape)


def by_dense_model(
    models: Selection[DenseModel], cover: Pixels, size: int | None, random: np.random.Generator
) -> Pixels:
    picture = images.load(cover)
    model, narrowed = writer_for(models, picture)
    message = _message(size, learned.capacity(model, narrowed), random)
    stego = learned.embed(model, narrowed, message, None, random.bytes(keys.SALT_BYTES))
    return channels.like(picture, stego).pixels.reshape(cover.shape)


def in_jpeg(cover: Cover, size: int | None, random: np.random.Generator, *, use_network: bool = True) -> Jpeg:
    message = _message(size, max(amounts.room(cover.image), 0), random)
    return JpegCarrier(use_network=use_network).embed_in(cover, message, None, salt=random.bytes(keys.SALT_BYTES))


def _message(size: int | None, room: int, random: np.random.Generator) -> Message:
    if size is not None and size > room:
        raise TooLongError(f"The cover holds at most {room:,} bytes. Choose a lower payload.")
    return Message(random.bytes(room if size is None else size))
