"""What sets the noise of hiding apart from grain, in one tile of pixels.

A camera's or a film's noise is shared between neighbours and between channels, so some patterns are nearly absent from
a photo. Hiding adds noise to every pattern alike, and smooths away the gaps that 8-bit edits leave between values.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.learned.counting import limited, shares, triples
from pipelines.arrays import Floats
from pipelines.io import dct
from pipelines.io.images import Pixels

# Orthonormal: brightness, red against blue, and green against both.
_COLOUR_AXES = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(np.float32)
_CURVATURE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32)
_RING = np.pad(np.zeros((3, 3), np.float32), 1, constant_values=1 / 16)
_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_POSSIBLE_PEAKS = np.triu(np.indices((8, 8)).sum(axis=0) >= 6)  # The least neighbour is not above the greatest.
_CALM_SHARES = np.array([0, 0.08, 0.25, 0.55, 1])
_FLOOR = 0.02  # Added to a variance before its logarithm. Rounding alone gives 1/12.


def _frequency_bands() -> Floats:
    """(64, 10): the mean over each 2×2 group of modes and its transpose, without the block's own mean."""
    u, v = np.indices((8, 8)).reshape(2, 64) // 2
    members = np.equal.outer(4 * np.minimum(u, v) + np.maximum(u, v), [0, 1, 2, 3, 5, 6, 7, 10, 11, 15])
    members[0] = False
    return (members / members.sum(axis=0)).astype(np.float32)


_BANDS = _frequency_bands()


def features(tile: Pixels) -> Floats:
    """`tile` is (height, width, 1 or 3), with sides that are multiples of 8."""
    channels = np.ascontiguousarray(tile.transpose(2, 0, 1), np.int16)
    if len(channels) == 1:
        planes = channels
        counted = [_neighbours(planes[0], 3), _runs(planes[0], 3, 2)]
    else:
        planes = channels[[1, 0, 2]]
        planes[1:] -= planes[0]  # Green, and how red and blue differ from it.
        differences = (_neighbours(planes[1], 2) + _neighbours(planes[2], 2)) / 2
        counted = [_neighbours(planes[0], 2), differences, _across_channels(planes)]
    parts = [_variances(channels), _spectrum(channels), _values(channels, planes), np.cbrt(np.concatenate(counted))]
    return np.concatenate([*parts, [np.log(planes[0].size)]], dtype=np.float32)


def _variances(channels: NDArray[np.int16]) -> NDArray[Any]:
    """The logarithms of the principal variances of small patches, least first. Calm patches count for more.

    Independent noise of variance s² raises every one by s², so the least is a bound on it.
    """
    side, stride = (4, 4) if len(channels) == 3 else (5, 3)
    windows = np.lib.stride_tricks.sliding_window_view(channels, (side, side), axis=(1, 2))[:, ::stride, ::stride]
    patches = np.ascontiguousarray(windows.transpose(0, 3, 4, 1, 2), np.float32).reshape(len(channels), side**2, -1)
    patches = (patches - patches.mean(axis=1, keepdims=True)).reshape(-1, patches.shape[2])
    weights = 1 / (np.einsum("sp,sp->p", patches, patches) / len(patches) + 6)
    # In float32, the smallest variances would depend on how many threads share the sum.
    scaled = np.multiply(patches, np.sqrt(weights / weights.sum()), dtype=np.float64)
    covariance = scaled @ scaled.T
    # Taking out each channel's mean has left one variance of zero for it.
    return np.log(np.linalg.eigvalsh(covariance)[len(channels) :].clip(0) + _FLOOR).astype(np.float32)


def _spectrum(channels: NDArray[np.int16]) -> NDArray[Any]:
    """The energy of 8×8 blocks by colour axis and frequency, from the calmest blocks to the busiest."""
    count, height, width = channels.shape
    blocks = channels.reshape(count, height // 8, 8, width // 8, 8).swapaxes(2, 3).astype(np.float32, order="C")
    if count == 3:
        blocks = _COLOUR_AXES @ blocks.reshape(3, -1)
    energies = np.log(np.square(blocks.reshape(count, -1, 64) @ dct.TO_MODES) @ _BANDS + _FLOOR)
    energies = energies.swapaxes(0, 1).reshape(energies.shape[1], -1)
    edges = (_CALM_SHARES * len(energies)).astype(int)
    groups = (
        np.add.reduceat(energies[energies.sum(axis=1).argsort(kind="stable")], edges[:-1]) / np.diff(edges)[:, None]
    )
    return np.concatenate([groups.ravel(), energies.std(axis=0)])


def _values(channels: NDArray[np.int16], planes: NDArray[np.int16]) -> NDArray[Any]:
    """How ragged the histograms are, against what chance would give, and how many samples are at or near clipping."""
    counts = np.array([shares(plane & 255, 256) * plane.size for plane in (*channels, *planes[1:])])
    below, middle, above = counts[:, :-2], counts[:, 1:-1], counts[:, 2:]
    surprise = np.square(below - 2 * middle + above) / (below + 4 * middle + above + 1)
    ragged = (np.log1p(surprise) * np.sqrt(middle)).sum(axis=1) / (np.sqrt(middle).sum(axis=1) + 1)
    ends = counts[: len(channels), [0, 1, 2, 253, 254, 255]].sum(axis=0) / channels.size
    used = np.log(np.count_nonzero(counts, axis=1))
    return np.concatenate([ragged, np.log1p(surprise.sum(axis=1)), used, np.cbrt(ends), [planes[0].mean() / 255]])


def _neighbours(plane: NDArray[np.int16], limit: int) -> NDArray[Any]:
    return np.concatenate([_runs(plane, limit, 1), _peaks(plane), _surprises(plane)])


def _runs(plane: NDArray[np.int16], limit: int, step: int) -> NDArray[Any]:
    """Three slopes in a line, and three curvatures side by side, in units of `step`. Rows and columns count as one."""

    def rounded(residual: NDArray[np.int16], unit: int) -> NDArray[np.int16]:
        whole = residual if unit == 1 else np.rint(residual * np.float32(0.999 / unit)).astype(np.int16)
        return limited(whole, -limit, limit)

    found = []
    for turned in (plane, plane.T.copy()):
        slopes = turned[1:] - turned[:-1]
        first, second = rounded(slopes, step), rounded(slopes[1:] - slopes[:-1], step)
        along = triples(first[:-2], first[1:-1], first[2:], limit, run=True)
        aside = triples(second[:, :-2], second[:, 1:-1], second[:, 2:], limit, run=True)
        found.append(np.concatenate([along, aside]))
    return (found[0] + found[1]) / 2


def _peaks(plane: NDArray[np.int16]) -> NDArray[Any]:
    """How far a sample lies above the least of its four neighbours, and below the greatest."""
    above = limited(plane - cv2.erode(plane, _CROSS), -3, 4)
    below = limited(cv2.dilate(plane, _CROSS) - plane, -3, 4)
    table = shares(8 * above + below + 27, 64).reshape(8, 8)
    return (table + table.T)[_POSSIBLE_PEAKS]


def _surprises(plane: NDArray[np.int16]) -> NDArray[Any]:
    """The size of the 3×3 curvature against its size in the ring around, both on a logarithmic scale."""
    sizes = np.abs(cv2.filter2D(plane.astype(np.float32), -1, _CURVATURE))
    own = limited((1.6 * np.log2(sizes + 1)).astype(np.int16), 0, 8)
    nearby = limited((1.3 * np.log2(cv2.filter2D(sizes, -1, _RING) + 1)).astype(np.int16), 0, 6)
    return shares(9 * nearby + own, 63)


def _across_channels(planes: NDArray[np.int16]) -> NDArray[Any]:
    """The three planes' slopes at one place, and their twists: the slopes' own slopes sideways."""
    down, across = planes[:, 1:] - planes[:, :-1], planes[..., 1:] - planes[..., :-1]
    twists = down[..., 1:] - down[..., :-1]

    def together(residuals: NDArray[np.int16], limit: int) -> NDArray[Any]:
        green, red, blue = limited(residuals, -limit, limit)
        return triples(green, red, blue, limit, run=False)

    return np.concatenate([(together(down, 3) + together(across, 3)) / 2, together(twists, 2)])
