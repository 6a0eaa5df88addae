"""The label that `hide` writes beside a picture: model, the secret's size, and checksums. See docs/format.md."""

import hashlib
import struct
import zlib
from dataclasses import astuple, dataclass, replace

import numpy as np

from ganash_tf.baluja.recipes import BLOCK
from pipelines.data.keyed_order import PixelOrder, usable_pixels
from pipelines.errors import StegoError
from pipelines.io.images import Picture

GREY, TRANSPOSED = 1, 2
KNOWN_FLAGS = GREY | TRANSPOSED

_FIELDS = struct.Struct(">IB3I")
_TAG_BYTES = 4
_BITS = 8 * (_FIELDS.size + _TAG_BYTES)
_KEY = b"stego baluja label"
_LAST = BLOCK - 1


@dataclass(frozen=True)
class Label:
    model: int
    flags: int
    height: int  # Of the secret as it lies in the image's top left corner.
    width: int
    checksum: int = 0


def check_room(cover: Picture) -> None:
    if _samples(cover) is None:
        raise StegoError(f"{cover.name} is too small to hold a picture. Use one with at least 52×52 visible pixels.")


def checksum(stego: Picture) -> int:
    """CRC-32 of the samples, with the label's own bits as zeros."""
    blank = stego.pixels.copy()
    blank[_samples(stego)] &= 0xFE
    return zlib.crc32(blank.data)


def write(stego: Picture, label: Label) -> None:
    """Put the label, with the picture's checksum, into the pixels in place."""
    fields = _FIELDS.pack(*astuple(replace(label, checksum=checksum(stego))))
    samples = _samples(stego)
    stego.pixels[samples] = stego.pixels[samples] & 0xFE | np.unpackbits(np.frombuffer(fields + _tag(fields), np.uint8))


def read(stego: Picture) -> Label | None:
    samples = _samples(stego)
    if samples is None:
        return None
    content = np.packbits(stego.pixels[samples] & 1).tobytes()
    fields, tag = content[: _FIELDS.size], content[_FIELDS.size :]
    return Label(*_FIELDS.unpack(fields)) if tag == _tag(fields) else None


def _tag(fields: bytes) -> bytes:
    return hashlib.shake_256(_KEY + fields).digest(_TAG_BYTES)


def _samples(picture: Picture) -> tuple[np.ndarray, np.ndarray, int] | None:
    """The rows, columns and channel of the label's samples, or None if the picture is too small.

    Each is the last sample of its 4×4 block, where a change harms the secret least.
    """
    corners = np.s_[_LAST::BLOCK, _LAST::BLOCK]
    blocks = Picture(picture.pixels[corners], None if picture.alpha is None else picture.alpha[corners])
    if usable_pixels(blocks) < _BITS:
        return None
    rows, columns = np.divmod(PixelOrder(blocks, _KEY).take(_BITS), blocks.pixels.shape[1])
    return rows * BLOCK + _LAST, columns * BLOCK + _LAST, -1
