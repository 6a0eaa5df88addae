"""A rich model (Fridrich and Kodovský, 2012), cut down, and weighted by the map as maxSRM is (Denemark et al., 2014).

A residual is a pixel's difference from a prediction. Of the residuals in several directions, the least and the greatest
are rounded to five levels. The features count each run of four levels, where changes are likely.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glsnet_tf.inputs.views import likeliest_places
from pipelines.arrays import Floats
from pipelines.compiling import compiled
from pipelines.io.images import Pixels

_RUNS = 5**4
_REVERSED = np.arange(_RUNS).reshape(5, 5, 5, 5).T.ravel()
_KEPT = np.flatnonzero(np.arange(_RUNS) <= _REVERSED)  # A run and its reverse count as one.
_CENTRE_WEIGHTS = 3, 4, 1, 2  # Of the four kinds of residual, in the order of `_extremes`.


def features(view: Pixels) -> Floats:
    """7,800 features. In colour, half come from green and half from the other channels' differences from it."""
    planes = [view[..., channel].astype(np.int16) for channel in range(view.shape[2] - 1)]
    places = likeliest_places(view, border=2)
    if len(planes) == 1:
        return np.sqrt(_frequencies(planes[0], *places, steps=(1, 2)))
    red, green, blue = planes
    own, *differences = (_frequencies(plane, *places, steps=(1,)) for plane in (green, red - green, blue - green))
    return np.sqrt(np.concatenate([own, np.mean(differences, axis=0)]))


def _frequencies(plane: NDArray[np.int16], places: NDArray[Any], weights: Floats, steps: tuple[int, ...]) -> Floats:
    extremes = _extremes(plane)
    # (step, kind, directions, least or greatest, scan across or down, run)
    counts = np.zeros((len(steps), *extremes.shape[:3], 2, _RUNS), np.float32)
    for step, by_kind in zip(steps, counts, strict=True):
        for centre, residuals, found in zip(_CENTRE_WEIGHTS, extremes, by_kind, strict=True):
            compiled(_count)(
                residuals.reshape(6, -1), step * centre, plane.shape[1], places, weights, found.reshape(6, 2, _RUNS)
            )
    # Turning the image by a quarter swaps the scans, and the directions across and down.
    either = counts.sum(axis=3)
    merged = either[..., 0, :] + either[..., 1, :][:, :, [1, 0, 2]]
    return (merged[..., _KEPT] + merged[..., _REVERSED[_KEPT]]).ravel() / 16


def _extremes(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    """(kind, directions, 2, height, width): the least residual and minus the greatest, across, down and both ways."""
    height, width = plane.shape
    padded = cv2.copyMakeBorder(plane, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)

    def at(down: int, across: int) -> Any:
        return padded[2 + down : 2 + down + height, 2 + across : 2 + across + width]

    found = np.empty((4, 3, 2, height, width), np.int16)
    for number, (y, x) in enumerate([(0, 1), (1, 0)]):
        first = [at(y, x) - plane, at(-y, -x) - plane]
        second = first[0] + first[1]
        third = [at(-y, -x) + 3 * first[0] - at(2 * y, 2 * x), at(y, x) + 3 * first[1] - at(-2 * y, -2 * x)]
        # Half of the 3×3 square: the curvature along one side, less twice that through the centre.
        curves = [2 * at(n * y, n * x) - at(n * y + x, n * x + y) - at(n * y - x, n * x - y) for n in (1, 0, -1)]
        edge = [curves[0] - 2 * curves[1], curves[2] - 2 * curves[1]]
        for kind, (one, other) in enumerate([third, edge, first, [second, second]]):
            np.minimum(one, other, out=found[kind, number, 0])
            np.negative(np.maximum(one, other), out=found[kind, number, 1])
    np.minimum(found[:, 0], found[:, 1], out=found[:, 2])
    return found


def _count(residuals: Any, step: int, width: int, places: Any, weights: Any, counts: Any) -> None:
    """A run is two neighbours and the next two in the line beside them, on either side: the "d2" scan."""
    size = residuals.shape[1]
    levels, pairs = np.empty(size, np.uint8), np.zeros(size, np.uint8)
    # Levels 0 to 4 stand for residual / step, rounded, from -2 to 2.
    first, second = np.int16(-(3 * step // 2)), np.int16(-(step // 2))
    third, fourth = np.int16(second + step), np.int16(first + 3 * step)
    for plane in range(len(residuals)):
        values = residuals[plane]
        for at in range(size):
            levels[at] = (values[at] >= first) + (values[at] >= second) + (values[at] >= third) + (values[at] >= fourth)
        for scan in range(2):
            along, aside = (1, width) if scan == 0 else (width, 1)
            following, found = levels[along:], counts[plane, scan]
            for at in range(size - along):
                pairs[at] = 5 * levels[at] + following[at]
            for number in range(len(places)):
                # The indices are made unsigned, so that none is checked for being negative.
                place, weight = places[number], weights[number]
                start = 25 * pairs[np.uint64(place - along)]
                found[np.uint64(start + pairs[np.uint64(place + along + aside)])] += weight
                found[np.uint64(start + pairs[np.uint64(place + along - aside)])] += weight
