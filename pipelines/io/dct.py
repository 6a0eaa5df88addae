"""JPEG's 8×8 block transform. In a plane of coefficients, mode (u, v) of block (r, c) is at [8r + u, 8c + v]."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Coefficients: TypeAlias = NDArray[np.int16]  # (8·block rows, 8·block columns)
Table: TypeAlias = NDArray[np.integer[Any]]  # (8, 8): the quantisation step of each mode.

# BASIS[u, x] = c(u)·cos((2x + 1)·u·π / 16), where c makes each row a unit vector.
BASIS = (np.cos(np.outer(np.arange(8), np.arange(1, 16, 2)) * np.pi / 16) / 2).astype(np.float32)
BASIS[0] = np.sqrt(1 / 8)
# (samples, modes): for blocks that are listed as rows of 64 samples, `rows @ TO_MODES` is their transform.
TO_MODES = np.kron(BASIS, BASIS).T.copy()

# (2, 64): row and column of each mode in zigzag order, which goes back and forth along the diagonals.
ZIGZAG = np.array(sorted(np.ndindex(8, 8), key=lambda mode: (sum(mode), mode[1 - sum(mode) % 2]))).T

_STRIP_SAMPLES = 2**15  # Stays in the processor's cache, and below the size at which BLAS starts threads.


def times_table(coefficients: NDArray[Any], table: NDArray[Any]) -> NDArray[np.float32]:
    """Each value of a plane times its mode's entry in the table."""
    height, width = coefficients.shape
    steps = np.tile(table.astype(np.float32), width // 8)
    return np.multiply(coefficients.reshape(-1, 8, width), steps, dtype=np.float32).reshape(height, width)


def decompress(coefficients: Coefficients, table: Table) -> NDArray[np.float32]:
    """The pixels, nominally 0 to 255, neither rounded nor clipped: BASISᵀ·(block ∘ table)·BASIS + 128."""
    plane = times_table(coefficients, table)
    width = plane.shape[1]
    rows = 8 * max(_STRIP_SAMPLES // (8 * width), 1)
    for top in range(0, len(plane), rows):
        strip = plane[top : top + rows]
        np.matmul(BASIS.T, (strip.reshape(-1, 8) @ BASIS).reshape(-1, 8, width), out=strip.reshape(-1, 8, width))
        strip += 128
    return plane


def transform(plane: NDArray[Any]) -> NDArray[np.float32]:
    """The modes of a plane of whole blocks, not quantised: BASIS·block·BASISᵀ. Take 128 off pixels first."""
    across = np.asarray(plane, np.float32).reshape(len(plane), -1, 8) @ BASIS.T
    return (BASIS @ across.reshape(-1, 8, plane.shape[1])).reshape(plane.shape)


def nonzero_ac(coefficients: Coefficients) -> int:
    """The number of non-zero coefficients besides each block's mean, which JPEG payloads are measured against."""
    return int(np.count_nonzero(coefficients) - np.count_nonzero(coefficients[::8, ::8]))
