"""From a message to the place on a keyed lattice where each coefficient belongs, and back.

A coefficient c holds the bit b when c / step is `dither + b / 2` plus a whole number. That sum is its *phase*.
*Pilots* are coefficients with known bits: they let the reader find the mark, and tell it the message's size.
"""

import hashlib
import secrets
from functools import cached_property

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from numpy.typing import NDArray

from ganash_tf.carriers.robust.grid import BLOCK, Grid
from ganash_tf.coding import correction
from ganash_tf.envelope import frame, keys
from ganash_tf.envelope.frame import Message
from pipelines.arrays import Floats
from pipelines.errors import needs_upgrade

_SALT = b"stego robust key"  # Fixed, because nothing can be read from the image before the key is known.
_NONCE_BYTES, _TAG_BYTES = 4, 16
OVERHEAD = _NONCE_BYTES + _TAG_BYTES + 1
_MOST_PILOTS = 1536

SIZES = [48]  # A sealed message is filled up to one of these, in bytes.
while SIZES[-1] < 8192:
    SIZES.append(SIZES[-1] + SIZES[-1] // 16)
STEPS = 2 ** (np.arange(6, 23, dtype=np.float32) / 4)  # Those that the writer uses, in levels.

GUIDE_SIDE = 216  # Frequencies down and across, whatever the photo's shape.
GUIDE_BAND = np.add.outer(*[np.arange(GUIDE_SIDE) ** 2] * 2) >= 80**2  # The cover would drown the lower ones.


class Key:
    """All that follows from a password, for one call of Argon2id."""

    def __init__(self, password: bytes | None) -> None:
        derived = keys.derive(_SALT, password)
        self._placement, self._cipher = derived.placement, AESSIV(derived.header_tag + derived.body)
        self._layouts: dict[Grid, Layout] = {}

    @cached_property
    def guide(self) -> Floats:
        """The spectrum of the pattern that shows where a cropped photo's edges were. Its pixels' mean square is one."""
        stream = hashlib.shake_256(self._placement + b"guide").digest(GUIDE_SIDE**2 // 8)
        bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(GUIDE_BAND.shape)
        return (1 - 2 * bits.astype(np.float32)) * GUIDE_BAND / float(np.sqrt(GUIDE_BAND.sum()))

    def layout(self, grid: Grid) -> "Layout":
        if grid not in self._layouts:
            self._layouts[grid] = Layout(grid, self._placement)
        return self._layouts[grid]

    def seal(self, packing: int, payload: bytes) -> bytes:
        size = next(size for size in SIZES if size >= len(payload) + OVERHEAD)
        plain = (payload + bytes([1 + packing])).ljust(size - _NONCE_BYTES - _TAG_BYTES, b"\0")
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(plain, [nonce])

    def open(self, sealed: bytes) -> Message | None:
        """None unless every byte is as it was sealed with this key."""
        try:
            plain = self._cipher.decrypt(sealed[_NONCE_BYTES:], [sealed[:_NONCE_BYTES]]).rstrip(b"\0")
        except InvalidTag:
            return None
        if not plain or plain[-1] - 1 not in frame.PACKINGS:
            raise needs_upgrade()
        return frame.decompress(plain[-1] - 1, plain[:-1])


class Layout:
    """One grid under one key. Places are indices into the flattened (down, across, 15) coefficients."""

    def __init__(self, grid: Grid, key: bytes) -> None:
        self.grid, self.shape = grid, (*grid.blocks, BLOCK**2 - 1)
        count = self.shape[0] * self.shape[1] * self.shape[2]
        pilot_count = min(count // 8, _MOST_PILOTS)
        seed = key + b"".join(blocks.to_bytes(2) for blocks in grid.blocks)
        stream = hashlib.shake_256(seed).digest(5 * count + len(SIZES) * _MOST_PILOTS // 8)
        self.dither = (np.frombuffer(stream, np.uint8, count) / np.float32(256)).reshape(self.shape)
        # With the place in the low bits, no two ranks are equal.
        self._ranks = np.frombuffer(stream, ">u4", count, count).astype(np.int64) << 24 | np.arange(count)
        self.pilots = np.sort(np.partition(self._ranks, pilot_count)[:pilot_count]) & 0xFFFFFF
        self.pilot_blocks = self.pilots // self.shape[2]
        bits = np.unpackbits(np.frombuffer(stream[5 * count :], np.uint8)).reshape(len(SIZES), -1)[:, :pilot_count]
        self.pilot_signs = 1 - 2 * bits.astype(np.float32)  # (sizes, pilots): +1 for a bit of 0.
        self.room = count - pilot_count  # In coded bits.

    @cached_property
    def body(self) -> NDArray[np.int64]:
        return np.sort(self._ranks)[len(self.pilots) :] & 0xFFFFFF

    def signs(self, sealed: bytes) -> Floats:
        """(down, across, 15): +1 where a coefficient holds a 0, and -1 where it holds a 1."""
        signs = np.empty(self.dither.size, np.float32)
        signs[self.pilots] = self.pilot_signs[SIZES.index(len(sealed))]
        signs[self.body] = 1 - 2.0 * correction.encode(np.unpackbits(np.frombuffer(sealed, np.uint8)), self.room)
        return signs.reshape(self.shape)

    def angles(self, in_steps: Floats) -> Floats:
        """In radians, for coefficients divided by the step: 0 for a clean bit of 0, and π for a 1."""
        return np.float32(2 * np.pi) * (in_steps - self.dither)

    def moves(self, coefficients: Floats, signs: Floats, step: float) -> Floats:
        """The least changes that give each coefficient its bit."""
        offset = self.dither + (1 - signs) / 4 - coefficients / step
        return step * (offset - np.rint(offset))
