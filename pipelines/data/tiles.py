"""Local work on an image of any size, a tile at a time."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pipelines.parallel import map_on_all_cores


def map_tiles(
    function: Callable[..., NDArray[Any]],
    planes: Sequence[NDArray[Any]],
    *,
    radius: int,
    tile: int,
    flat: bool = False,
    dtype: DTypeLike = np.uint8,
) -> NDArray[Any]:
    """Apply a size-keeping function of one window per plane to whole images, in bounded memory.

    Each tile is given `radius` pixels of its real surroundings, so a function that looks no further leaves no seams.
    The result has the first plane's shape or, if `flat`, no channels.
    """
    height, width = planes[0].shape[:2]
    result = np.empty((height, width) if flat else planes[0].shape, dtype)

    def window(corner: tuple[int, int]) -> tuple[slice, ...]:
        return tuple(slice(max(start - radius, 0), start + tile + radius) for start in corner)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        above, before = min(top, radius), min(left, radius)
        output = function(*(plane[window(corner)] for plane in planes))
        result[top : top + tile, left : left + tile] = output[above : above + tile, before : before + tile]

    # Windows of one size go in a row, since a new size makes LiteRT plan its memory again.
    corners = itertools.product(range(0, height, tile), range(0, width, tile))
    map_on_all_cores(fill, sorted(corners, key=lambda corner: result[window(corner)].shape, reverse=True))
    return result
