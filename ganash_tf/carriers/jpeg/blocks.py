"""A plane of coefficients as a row of blocks, and the modes of a block that can carry a message."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.io import dct
from pipelines.io.jpeg import Jpeg

# The 28 modes (u, v) with u + v ≤ 6, each as 8u + v, in rising order. Finer ones are zero in most blocks of a photo.
MODES = np.flatnonzero(np.add.outer(np.arange(8), np.arange(8)) <= 6)


def whole_area(image: Jpeg) -> tuple[slice, slice]:
    """The blocks that lie wholly in the picture. Encoders fill up the others by rules that a change would break."""
    return np.s_[: image.height // 8 * 8, : image.width // 8 * 8]


def from_plane(plane: NDArray[Any]) -> NDArray[Any]:
    """(8·rows, 8·columns) to a new array of (rows·columns, 64)."""
    return np.array(plane.reshape(len(plane) // 8, 8, plane.shape[1] // 8, 8).swapaxes(1, 2), order="C").reshape(-1, 64)


def to_plane(blocks: dct.Coefficients, columns: int) -> dct.Coefficients:
    return blocks.reshape(-1, columns, 8, 8).swapaxes(1, 2).reshape(-1, 8 * columns)


def crosses(rows: int, columns: int) -> NDArray[np.int32]:
    """(rows·columns, 5): the numbers of each block and of those above, below, left and right of it.

    At the image's edge, the opposite neighbour stands in for the missing one.
    """
    numbers = np.pad(np.arange(rows * columns, dtype=np.int32).reshape(rows, columns), 1, "reflect")
    parts = numbers[1:-1, 1:-1], numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:]
    return np.stack(parts, axis=2).reshape(-1, 5)


def carrying(plane: NDArray[Any]) -> NDArray[Any]:
    """(blocks, 28): the plane's values at the modes that can carry a message."""
    return from_plane(plane).take(MODES, axis=1)
