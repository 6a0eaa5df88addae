"""The small crops that networks train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.io.images import Pixels


def crops_around(
    planes: Pixels, marked: NDArray[np.bool_], size: int, count: int, grid: int, random: np.random.Generator
) -> Pixels:
    """(count, size, size, planes). Each lies around a random marked place, and starts at a multiple of `grid`."""
    places = np.flatnonzero(marked)
    centres = np.unravel_index(random.choice(places if len(places) else marked.size, count), marked.shape)
    rows, columns = (
        (centre // grid - random.integers(size // grid, size=count)).clip(0, (side - size) // grid) * grid
        for centre, side in zip(centres, marked.shape, strict=True)
    )
    return np.lib.stride_tricks.sliding_window_view(planes, (size, size, planes.shape[2]))[rows, columns, 0]


def at_least(planes: Pixels, side: int) -> Pixels:
    """Filled up to this height and width by mirroring."""
    return np.pad(planes, [*((0, max(side - length, 0)) for length in planes.shape[:2]), (0, 0)], "symmetric")


def turned_at_random(planes: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """One of the eight turns and flips of (height, width, planes)."""
    return np.rot90(planes, int(random.integers(4)))[:: random.choice([1, -1])]


def crops_of_pair(pair: Pixels, size: int, count: int, random: np.random.Generator, *, jpeg: bool) -> Pixels:
    """From a cover's view followed by its stego's, around their changes: a crop without any teaches nothing.

    A JPEG is not turned, which would alter its coefficients.
    """
    planes = pair.shape[2] // 2
    pair = pair if jpeg else np.ascontiguousarray(turned_at_random(pair, random))
    changed = [pair[..., plane] != pair[..., planes + plane] for plane in ([1] if jpeg else range(planes - 1))]
    return crops_around(pair, np.any(changed, axis=0), size, count, 8 if jpeg else 1, random)
