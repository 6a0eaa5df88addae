"""A secret order of an image's samples, drawn from a key. It is part of format 1 and must not change.

Only the positions that are asked for are computed, so a short message in a large image takes little time.
"""

import hashlib
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.io.images import Picture, Pixels

Positions: TypeAlias = NDArray[np.uint32]  # Row-major indices.

_ROUNDS = 8
_CHUNK = 2**15


def usable_pixels(picture: Picture) -> int:
    """Fully transparent pixels carry nothing: their colour may not survive a lossless re-save."""
    height, width = picture.pixels.shape[:2]
    return height * width if picture.alpha is None else int(np.count_nonzero(picture.alpha))


class KeyedOrder:
    """Hands out the positions of a (height, width) plane, each once, in the order that a key gives.

    The order is a Feistel permutation of the smallest square grid that holds the plane, with round functions
    tabulated from SHAKE-256. It skips cells past the plane's end, those where `usable` is zero, and those `taken`.
    """

    def __init__(
        self,
        height: int,
        width: int,
        key: bytes,
        usable: Pixels | NDArray[np.bool_] | None = None,
        taken: Positions | None = None,
    ) -> None:
        self._size = height * width
        self._side = math.isqrt(self._size - 1) + 1
        stream = hashlib.shake_256(key + height.to_bytes(4, "big") + width.to_bytes(4, "big"))
        words = np.frombuffer(stream.digest(4 * _ROUNDS * self._side), ">u4")
        self._tables = (words % self._side).astype(np.uint16).reshape(_ROUNDS, self._side)
        self._usable = None if usable is None else usable.reshape(-1)
        self._taken = None
        if taken is not None:
            # Zeroed memory is mapped lazily, so a large picture pays only for the pages that are touched.
            self._taken = np.zeros(self._size, bool)
            self._taken[taken] = True
        self._next_cell = 0
        self._ready: Positions = np.empty(0, np.uint32)

    def take(self, count: int) -> Positions:
        """The next `count` positions."""
        positions = np.empty(count, np.uint32)
        filled = 0
        while filled < count:
            if not len(self._ready):
                self._ready = self._generate(min(count - filled + 1024, _CHUNK))
            part, self._ready = np.split(self._ready, [count - filled])
            positions[filled : filled + len(part)] = part
            filled += len(part)
        return positions

    def _generate(self, count: int) -> Positions:
        cells = np.arange(self._next_cell, min(self._next_cell + count, self._side**2), dtype=np.uint32)
        if not len(cells):
            raise ValueError("More positions were asked for than the plane has.")
        self._next_cell += len(cells)
        side = np.uint16(self._side)
        left = (cells // side).astype(np.uint16)
        right = (cells - left * np.uint32(side)).astype(np.uint16)
        for table in self._tables:
            total = left + table.take(right)
            # The sum modulo `side`: where subtracting wraps around, the minimum keeps the sum.
            left, right = right, np.minimum(total, total - side)
        positions: Positions = left * np.uint32(side) + right
        positions = positions[positions < self._size]
        if self._usable is not None:
            positions = positions[self._usable.take(positions) > 0]
        if self._taken is not None:
            positions = positions[~self._taken.take(positions)]
        return positions


class PixelOrder(KeyedOrder):
    """The order of a picture's pixels, without the fully transparent ones."""

    def __init__(self, picture: Picture, key: bytes, taken: Positions | None = None) -> None:
        height, width = picture.pixels.shape[:2]
        super().__init__(height, width, key, picture.alpha, taken)
