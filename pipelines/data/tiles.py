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

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        above, before = min(top, radius), min(left, radius)
        window = np.s_[top - above : top + tile + radius, left - before : left + tile + radius]
        output = function(*(plane[window] for plane in planes))
        result[top : top + tile, left : left + tile] = output[above : above + tile, before : before + tile]

    map_on_all_cores(fill, list(itertools.product(range(0, height, tile), range(0, width, tile))))
    return result
