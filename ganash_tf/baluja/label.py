"""The label that `hide` writes beside a picture: model, the secret's size, and checksums.

See docs/format-pictures.md.
"""

import hashlib
import hmac
import struct
import zlib
from dataclasses import astuple, dataclass, replace

import numpy as np

from ganash_tf.baluja.recipes import BLOCK
from ganash_tf.envelope.keys import SALT_BYTES, Keys, masked
from pipelines.data.keyed_order import PixelOrder, usable_pixels
from pipelines.errors import StegoError
from pipelines.io.images import Picture

GREY, TRANSPOSED = 1, 2
KNOWN_FLAGS = GREY | TRANSPOSED

_FIELDS = struct.Struct(">IB3I")
_TAG_BYTES = 4
_LABEL_BYTES = _FIELDS.size + _TAG_BYTES
_SALTED_BYTES = _LABEL_BYTES + SALT_BYTES  # With a password, the salt follows the label.
_KEY = b"stego baluja label"
_LAST = BLOCK - 1


@dataclass(frozen=True)
class Label:
    model: int
    flags: int
    height: int  # Of the secret as it lies in the image's top left corner.
    width: int
    checksum: int = 0


def check_room(cover: Picture, *, salted: bool) -> None:
    if _samples(cover, _SALTED_BYTES if salted else _LABEL_BYTES) is None:
        side = 72 if salted else 52
        raise StegoError(
            f"{cover.name} is too small to hold a picture. Use one with at least {side}×{side} visible pixels."
        )


def checksum(stego: Picture, keys: Keys | None = None) -> int:
    """Of the samples, with the label's own bits as zeros: a CRC-32 or, with keys, an HMAC."""
    blank = stego.pixels.copy()
    blank[_samples(stego, _LABEL_BYTES)] &= 0xFE
    if keys is None:
        return zlib.crc32(blank.data)
    return int.from_bytes(hmac.digest(keys.header_tag, blank.data, "sha256")[:4])


def write(stego: Picture, label: Label, keys: Keys | None = None, salt: bytes = b"") -> None:
    """Put the label, with the picture's checksum, into the pixels in place. `keys` come from `salt`."""
    _put(stego, bytes(_LABEL_BYTES) + salt)
    fields = _FIELDS.pack(*astuple(replace(label, checksum=checksum(stego, keys))))
    content = fields + _tag(fields, keys)
    _put(stego, content if keys is None else masked(content, keys))


def read(stego: Picture, keys: Keys | None = None) -> Label | None:
    if (content := _get(stego, _LABEL_BYTES)) is None:
        return None
    if keys is not None:
        content = masked(content, keys)
    fields, tag = content[: _FIELDS.size], content[_FIELDS.size :]
    return Label(*_FIELDS.unpack(fields)) if hmac.compare_digest(tag, _tag(fields, keys)) else None


def salt_of(stego: Picture) -> bytes | None:
    """What lies where a picture with a password has its salt, or None if the image is too small for one."""
    content = _get(stego, _SALTED_BYTES)
    return None if content is None else content[_LABEL_BYTES:]


def _tag(fields: bytes, keys: Keys | None) -> bytes:
    if keys is None:
        return hashlib.shake_256(_KEY + fields).digest(_TAG_BYTES)
    return hmac.digest(keys.header_tag, _KEY + fields, "sha256")[:_TAG_BYTES]


def _put(stego: Picture, content: bytes) -> None:
    samples = _samples(stego, len(content))
    stego.pixels[samples] = stego.pixels[samples] & 0xFE | np.unpackbits(np.frombuffer(content, np.uint8))


def _get(stego: Picture, size: int) -> bytes | None:
    samples = _samples(stego, size)
    return None if samples is None else np.packbits(stego.pixels[samples] & 1).tobytes()


def _samples(picture: Picture, size: int) -> tuple[np.ndarray, np.ndarray, int] | None:
    """The rows, columns and channel of the samples for `size` bytes, or None if the picture is too small.

    Each is the last sample of its 4×4 block, where a change harms the secret least.
    """
    corners = np.s_[_LAST::BLOCK, _LAST::BLOCK]
    blocks = Picture(picture.pixels[corners], None if picture.alpha is None else picture.alpha[corners])
    if usable_pixels(blocks) < 8 * size:
        return None
    rows, columns = np.divmod(PixelOrder(blocks, _KEY).take(8 * size), blocks.pixels.shape[1])
    return rows * BLOCK + _LAST, columns * BLOCK + _LAST, -1
