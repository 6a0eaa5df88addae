"""A message into a picture and out again, in the layout that suits the model and the picture.

The default encoder writes the layered layout. The grouped one, format version 1, needs fewer pixels for its header, and
is what runs without that encoder write.
"""

import os
from dataclasses import replace

from ganash_tf.carriers.layered import codec as layered
from ganash_tf.carriers.pixels import grouped
from ganash_tf.carriers.pixels.lattices import PixelMedium
from ganash_tf.envelope import frame, keys
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import Model
from pipelines.io.images import Picture

# One figure for both layouts. The layered one holds a little more in a large picture, and less in a tiny one.
capacity = grouped.capacity


def embed(
    model: Model,
    cover: Picture,
    message: Message,
    password: bytes | None,
    salt: bytes | None = None,
    *,
    balanced: bool = True,
) -> Picture:
    """Hide the message, read it back to check it, and return the stego picture.

    Pass a `salt` only for repeatable experiments: two messages with the same salt and password share a key stream,
    which breaks the encryption of both. Without `balanced`, the encoder is left out.
    """
    packing, payload = frame.compress_to_fit(message, capacity(model, cover), cover.name)
    salt = salt or os.urandom(keys.SALT_BYTES)
    if not (model.recipe.balanced and model.is_complete) or len(payload) > layered.room(PixelMedium(model, cover)):
        return grouped.embed(model, cover, packing, payload, password, salt)
    if grouped.holds_message(model, cover, None):  # It could outlast a few changes, and anyone can read it.
        cover = grouped.without_message(model, cover)
    from ganash_tf.carriers.pixels.canvas import PixelCanvas

    canvas = PixelCanvas(model, cover, 8 * len(payload), balanced=balanced)
    layered.embed(canvas, packing, payload, password, salt)
    return replace(cover, pixels=canvas.pixels)


def extract(model: Model, stego: Picture, password: bytes | None) -> Message | None:
    """The exact message, or None if the picture holds none for this model and password."""
    if not model.recipe.balanced:
        return grouped.extract(model, stego, password)
    return layered.extract(PixelMedium(model, stego), password, lambda: grouped.extract(model, stego, password))


def holds_message(model: Model, picture: Picture, password: bytes | None) -> bool:
    """Whether the picture has an authentic header for this model and password. The body is not read."""
    if model.recipe.balanced and layered.holds_message(PixelMedium(model, picture), password):
        return True
    return grouped.holds_message(model, picture, password)
