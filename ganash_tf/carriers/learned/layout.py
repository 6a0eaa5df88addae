"""Which bit each of the decoder's outputs carries. See docs/format-learned.md.

A message fills an *area*, a rectangle at the picture's top left. The area's top left corner is the *lead*, which holds
the header. It has a fixed size and needs no key, so a picture without a message is rejected at almost no cost.
"""

import functools
import hashlib
import hmac
import math
import struct
from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding import correction
from ganash_tf.envelope import frame
from ganash_tf.envelope.keys import SALT_BYTES, Keys
from pipelines.arrays import Floats
from pipelines.data.keyed_order import KeyedOrder
from pipelines.errors import needs_upgrade

MOST_PIXELS = 2**22  # Of an area.
LONGEST_SIDE = 2**16 - 1

_LABEL = b"stego ganash learned"
_LEAD_BITS, _PILOTS = 2048, 128
_WIDER = 4
_TAG_BYTES = 4
_FIELDS = struct.Struct(f">{SALT_BYTES}s{_TAG_BYTES}sBHHI")
HEADER_BYTES = _FIELDS.size + _TAG_BYTES


@dataclass(frozen=True)
class Header:
    salt: bytes
    key_tag: bytes  # Tells a wrong password from a damaged body.
    packing: int
    rows: int  # Of the area.
    columns: int
    length: int  # Of the encrypted body, in bytes.

    def pack(self) -> bytes:
        fields = _FIELDS.pack(*astuple(self))
        return fields + _check(fields)

    @classmethod
    def unpack(cls, content: bytes) -> "Header | None":
        fields, check = content[: _FIELDS.size], content[_FIELDS.size :]
        if check != _check(fields):
            return None
        header = cls(*_FIELDS.unpack(fields))
        if header.packing not in frame.PACKINGS:
            raise needs_upgrade()
        return header


def key_tag(keys: Keys) -> bytes:
    return hmac.digest(keys.header_tag, _LABEL, "sha256")[:_TAG_BYTES]


def lead_side(depth: int) -> int:
    return math.ceil(math.sqrt(_LEAD_BITS / depth))


def body_bits(rows: int, columns: int, depth: int) -> int:
    """The coded bits that an area has for its body."""
    return (rows * columns - lead_side(depth) ** 2) * depth


def paths(coded_bits: int) -> int:
    """How many paths the list decoder keeps: fewer in a long codeword, to bound the time."""
    return min(max(2**23 // coded_bits, 1), 8)


class Slots:
    """The outputs that one codeword takes, in a keyed order, so that a hard part of the cover spreads its errors.

    A keyed mask keeps the bits even, as in training, however few the codeword's free bits are. The first `pilots`
    outputs hold the mask alone.
    """

    def __init__(self, usable: NDArray[np.bool_], key: bytes, pilots: int = 0) -> None:
        total = int(np.count_nonzero(usable))
        self._pilots, self.count = pilots, total - pilots
        self._places = KeyedOrder(len(usable), usable[0].size, key, usable).take(total)
        stream = hashlib.shake_256(key + b"mask").digest(-(-total // 8))
        self._mask = np.unpackbits(np.frombuffer(stream, np.uint8), count=total).view(np.int8)

    def write(self, content: bytes, signs: Floats) -> None:
        coded = correction.encode(np.unpackbits(np.frombuffer(content, np.uint8)), self.count)
        signs.flat[self._places] = 2 * (np.pad(coded, (self._pilots, 0)).view(np.int8) ^ self._mask) - 1

    def readings(self, logits: Floats, size: int) -> Iterator[bytes]:
        """The likeliest `size` bytes, which may be wrong. There are none if over a third of the pilots are.

        A writer stops as soon as the first reading is right. The second searches wider, and is the margin that a
        processor with other rounding needs.
        """
        log_odds = logits.take(self._places) * (2 * self._mask - 1)
        if 3 * np.count_nonzero(log_odds[: self._pilots] <= 0) <= self._pilots:
            for width in (paths(self.count), _WIDER * paths(self.count)):
                yield np.packbits(correction.decode(log_odds[self._pilots :], 8 * size, width)).tobytes()

    def holds(self, logits: Floats, content: bytes) -> bool:
        return next(self.readings(logits, len(content)), None) == content


@functools.cache
def lead_slots(depth: int) -> Slots:
    return Slots(np.ones((lead_side(depth), lead_side(depth), depth), bool), _LABEL, _PILOTS)


def body_slots(header: Header, depth: int, keys: Keys) -> Slots:
    usable = np.ones((header.rows, header.columns, depth), bool)
    usable[: lead_side(depth), : lead_side(depth)] = False
    return Slots(usable, keys.placement)


def _check(fields: bytes) -> bytes:
    return hashlib.sha256(_LABEL + fields).digest()[:_TAG_BYTES]
