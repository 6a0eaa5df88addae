"""The coefficients that hold the mark: a small picture made of the luma's lowest frequencies, in 4×4 DCT blocks.

A resize only drops an image's highest frequencies, so every size of it gives the same small picture.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from pipelines.arrays import Floats

BLOCK = 4
SIDES = (16, 24, 36, 54, 80)  # Of the square grids, in blocks.
# The spectrum fades out from this far below the cutoff to as far above, as a root-raised cosine. Coefficients stay
# orthonormal, and each depends only on pixels near it, where a sharp cutoff would let a cropped edge disturb them all.
_ROLL_OFF = 0.2
_MOST_OBLONG = 8  # A shape of k has 2^(k/2) times as many blocks across as down.


class Grid(NamedTuple):
    side: int
    shape: int

    @property
    def blocks(self) -> tuple[int, int]:
        """Down and across."""
        return round(self.side * 2 ** (-self.shape / 4)), round(self.side * 2 ** (self.shape / 4))

    @property
    def size(self) -> tuple[int, int]:
        """The small picture's height and width. Its coefficients lie in an array of the same size, block by block."""
        return BLOCK * self.blocks[0], BLOCK * self.blocks[1]


class Window(NamedTuple):
    """Where the marked photo's edges lie, in shares of the image at hand. A mirrored photo's left edge is at 1."""

    top: float = 0.0
    bottom: float = 1.0
    left: float = 0.0
    right: float = 1.0


WHOLE = Window()


def shape_of(ratio: float) -> int:
    """The shape of the grids for a photo with this ratio of width to height."""
    return max(-_MOST_OBLONG, min(round(2 * math.log2(ratio)), _MOST_OBLONG))


def centres(count: int, start: float = 0.0, end: float = 1.0) -> Floats:
    """The middles of `count` equal cells between two edges."""
    return (start + (end - start) * (np.arange(count) + 0.5) / count).astype(np.float32)


def cosines(places: Floats, count: int) -> Floats:
    """(places, count): the first DCT modes at places from 0 to 1, each with a mean square of one."""
    modes = np.cos(np.outer(places, np.float32(np.pi) * np.arange(count, dtype=np.float32)))
    modes[:, 1:] *= math.sqrt(2)
    return modes


@functools.lru_cache(96)
def modes(pixels: int, count: int) -> Floats:
    """(pixels, count): turns a spectrum into pixels. Its transpose, divided by `pixels`, does the reverse."""
    return cosines(centres(pixels), count)


@functools.lru_cache(64)
def to_coefficients(size: int, start: float, end: float) -> Floats:
    """(size, frequencies): turns a spectrum into coefficients along one axis, for a photo between these edges."""
    cutoff = size / abs(end - start)
    frequencies = np.arange(math.ceil((1 + _ROLL_OFF) * cutoff), dtype=np.float32)
    gains = np.cos(np.pi / 4 * np.clip(1 + (frequencies / cutoff - 1) / _ROLL_OFF, 0, 2))
    samples = cosines(centres(size, start, end), len(frequencies)) * gains
    block_dct = modes(BLOCK, BLOCK).T / math.sqrt(BLOCK)
    return (block_dct @ samples.reshape(-1, BLOCK, samples.shape[1])).reshape(size, -1)


@functools.lru_cache(16)
def from_pixels(size: int, pixels: int) -> Floats:
    """(size, pixels): turns pixels into coefficients along one axis."""
    matrix = to_coefficients(size, 0.0, 1.0)[:, :pixels]
    return matrix @ modes(pixels, matrix.shape[1]).T / pixels


def to_pixels(coefficients: Floats, height: int, width: int) -> Floats:
    """The faintest (height, width) picture with these coefficients."""
    rows, columns = coefficients.shape
    return (
        from_pixels(rows, height).T @ coefficients @ from_pixels(columns, width) * (height * width / (rows * columns))
    )


def by_block(coefficients: Floats) -> Floats:
    """(down, across, 15): each block's coefficients, without its mean, which carries nothing."""
    rows, columns = coefficients.shape
    blocks = coefficients.reshape(rows // BLOCK, BLOCK, columns // BLOCK, BLOCK).swapaxes(1, 2)
    return blocks.reshape(*blocks.shape[:2], BLOCK**2)[..., 1:]


def from_blocks(blocks: Floats) -> Floats:
    """The reverse of `by_block`, with means of zero."""
    down, across, _ = blocks.shape
    whole = np.pad(blocks, ((0, 0), (0, 0), (1, 0))).reshape(down, across, BLOCK, BLOCK)
    return whole.swapaxes(1, 2).reshape(down * BLOCK, across * BLOCK)
