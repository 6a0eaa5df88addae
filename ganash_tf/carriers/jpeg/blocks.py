"""A plane of coefficients as a row of blocks, and the modes of a block that can carry a message."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.io import dct
from pipelines.io.jpeg import Jpeg

# The 28 modes (u, v) with u + v ≤ 6, each as 8u + v, in rising order. Finer ones are zero in most blocks of a photo.
MODES = np.flatnonzero(np.add.outer(np.arange(8), np.arange(8)) <= 6)
_ALL_MODES = np.arange(64)


def whole_blocks(image: Jpeg) -> tuple[int, int]:
    """Rows and columns of luma blocks inside the picture. Encoders pad the rest by rules that a change would break."""
    height, width = image.luma.coefficients.shape
    return min(image.height, height) // 8, min(image.width, width) // 8


def from_plane(plane: NDArray[Any], rows: int, columns: int, modes: NDArray[np.intp] = _ALL_MODES) -> NDArray[Any]:
    """(rows·columns, modes): a copy of the blocks in the plane's top left corner."""
    width = plane.shape[1]
    places = np.add.outer(8 * np.arange(columns), modes // 8 * width + modes % 8)
    return plane[: 8 * rows].reshape(rows, 8 * width).take(places, axis=1).reshape(-1, len(modes))


def into_plane(plane: dct.Coefficients, blocks: dct.Coefficients, rows: int, columns: int) -> None:
    """The reverse of `from_plane`."""
    corner = plane[: 8 * rows].reshape(rows, 8, -1, 8)[:, :, :columns]
    corner[:] = blocks.reshape(rows, columns, 8, 8).swapaxes(1, 2)


def crosses(rows: int, columns: int) -> NDArray[np.int32]:
    """(rows·columns, 5): the numbers of each block and of those above, below, left and right of it.

    At the image's edge, the opposite neighbour stands in for the missing one.
    """
    numbers = np.pad(np.arange(rows * columns, dtype=np.int32).reshape(rows, columns), 1, "reflect")
    parts = numbers[1:-1, 1:-1], numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:]
    return np.stack(parts, axis=2).reshape(-1, 5)
