"""What a reader needs of a JPEG: which coefficients carry bits, their keyed order, and their symbols.

See docs/format-jpeg.md. A position counts a stage's samples: 28 for its first block, 28 for its second, and so on.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.jpeg import blocks
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.coding.symbols import Symbols
from pipelines.data.keyed_order import KeyedOrder, Positions
from pipelines.io.jpeg import Jpeg

_BLOCKS_AT_ONCE = 2**11  # Stays in the processor's cache.
# Row r counts from r and wraps around. Without these turns, a polar code would combine each mode only with itself.
_TURNS = (np.add.outer(*[np.arange(len(MODES))] * 2) % len(MODES)).astype(np.uint32)


class BlockOrder:
    """Hands out the blocks in a keyed order, each with all its samples in a row. It skips the samples `taken`.

    A short message then touches few blocks, and the network need not look at the rest.
    """

    def __init__(self, block_count: int, key: bytes, taken: Positions | None) -> None:
        self._blocks, self._taken = KeyedOrder(block_count, 1, key), np.zeros((block_count, len(MODES)), bool)
        if taken is not None:
            self._taken.put(taken, True)
        self._ready: Positions = np.empty(0, np.uint32)

    def take(self, count: int) -> Positions:
        parts, missing = [self._ready], count - len(self._ready)
        while missing > 0:
            members = self._blocks.take(min(-(-missing // len(MODES)), _BLOCKS_AT_ONCE))
            more = (_TURNS.take(members % len(MODES), axis=0) + members[:, None] * np.uint32(len(MODES))).ravel()
            parts.append(more[~self._taken.take(more)])
            missing -= len(parts[-1])
        positions, self._ready = np.split(np.concatenate(parts), [count])
        return positions


class Coefficients:
    """The luma's whole blocks as a `Medium`. Its two stages are the colours of a chessboard."""

    label = b"jpeg"
    depth = 2

    def __init__(self, image: Jpeg) -> None:
        self.shape = blocks.whole_blocks(image)
        colours = np.add.outer(*map(np.arange, self.shape)).ravel() & 1
        self.stages = [np.flatnonzero(colours == stage) for stage in range(2)]  # The numbers of each one's blocks.
        self.sizes = [len(numbers) * len(MODES) for numbers in self.stages]
        values = blocks.from_plane(image.luma.coefficients, *self.shape, MODES)
        self.samples = [values.take(numbers, axis=0).ravel() for numbers in self.stages]

    def order(self, stage: int, key: bytes, taken: Positions | None = None) -> BlockOrder:
        return BlockOrder(len(self.stages[stage]), key, taken)

    def read(self, stage: int, positions: Positions) -> Symbols:
        return gray(self.samples[stage].take(positions))


def gray(values: NDArray[Any]) -> Symbols:
    """The Gray code of each value modulo 4, so that a step of one flips one bit. It is its own inverse."""
    remainders: NDArray[Any] = values.astype(np.uint8) & 3
    return remainders ^ remainders >> 1
