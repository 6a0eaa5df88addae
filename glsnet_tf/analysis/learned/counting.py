"""The histograms that both kinds of features are made of."""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray


def shares(bins: NDArray[Any], count: int) -> NDArray[Any]:
    """How often each of the integers from 0 to `count` - 1 occurs."""
    if count > 256:
        return np.bincount(bins.ravel(), minlength=count) / bins.size
    counts = cv2.calcHist([bins.astype(np.uint8).reshape(1, -1)], [0], None, [256], [0, 256])  # Twice as fast.
    return counts.ravel()[:count] / bins.size


def limited(values: NDArray[Any], least: int, most: int) -> NDArray[np.int16]:
    """`clip`, which takes less time if its bounds have the array's type."""
    return values.clip(np.int16(least), np.int16(most))


def triples(first: NDArray[Any], second: NDArray[Any], third: NDArray[Any], limit: int, *, run: bool) -> NDArray[Any]:
    """How often each triple of integers within ±`limit` occurs. Its negative counts with it, and a run's reverse."""
    levels = 2 * limit + 1
    bins = (first * levels + second) * levels + third + levels**3 // 2
    return np.bincount(_classes(levels, run), shares(bins, levels**3))


@functools.cache
def _classes(levels: int, run: bool) -> NDArray[np.intp]:
    cube = np.arange(levels**3).reshape(levels, levels, levels)
    least = np.minimum(cube, np.flip(cube))
    return np.unique((np.minimum(least, least.T) if run else least).ravel(), return_inverse=True)[1]
