"""The tiles that stand for an image: all of a small one, and an even spread over a large one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_SAMPLES = 3 * 2**20  # In one plane. This bounds the time for an image of any size.


def survey(plane: NDArray[Any], side: int) -> NDArray[Any]:
    """(rows, columns, tile height, tile width, …). Tiles start on JPEG's grid of 8, and may overlap or leave gaps."""
    height, width = (min(side, size - size % 8) for size in plane.shape[:2])
    rows, columns = (math.ceil(size / side - 0.25) or 1 for size in plane.shape[:2])
    most = _MOST_SAMPLES // side**2
    if rows * columns > most:
        rows = min(max(int(math.sqrt(most * rows / columns)), 1), most)
        columns = min(most // rows, columns)
    tops, lefts = _starts(len(plane) - height, rows), _starts(plane.shape[1] - width, columns)
    return np.array([[plane[top : top + height, left : left + width] for left in lefts] for top in tops])


def _starts(room: int, count: int) -> list[int]:
    return [int(start) // 8 * 8 for start in np.linspace(0, room, count)]
