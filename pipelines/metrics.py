"""How far two 8-bit images differ, and how well scores separate two classes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.images import Pixels

_STRIP_SAMPLES = 2**20
_TILE = 32
_SSIM_WINDOW = 7


@dataclass(frozen=True)
class Difference:
    """PSNR is infinite for equal images. A measure that is not defined for the pair is NaN."""

    mse: float
    psnr: float
    worst_tile_psnr: float
    ssim: float
    correlation: float
    changed: float


def decibels(mean_squared_error: float) -> float:
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf


def _strips(first: Pixels, second: Pixels, overlap: int = 0) -> Iterator[tuple[Pixels, Pixels]]:
    """Matching runs of rows, so that memory stays flat however large the images are."""
    rows = _TILE * max(1, _STRIP_SAMPLES // (first[0].size * _TILE))
    for top in range(0, len(first) - overlap, rows):
        yield first[top : top + rows + overlap], second[top : top + rows + overlap]


def absolute_difference(first: Pixels, second: Pixels) -> Pixels:
    """Without widening: a plain uint8 subtraction would wrap around."""
    return np.maximum(first, second) - np.minimum(first, second)


def _squared_errors(first: Pixels, second: Pixels) -> NDArray[np.uint16]:
    return np.square(absolute_difference(first, second), dtype=np.uint16)


def mse(first: Pixels, second: Pixels) -> float:
    return sum(int(_squared_errors(*pair).sum(dtype=np.int64)) for pair in _strips(first, second)) / first.size


def psnr(first: Pixels, second: Pixels) -> float:
    """Peak 255, over all channels."""
    return decibels(mse(first, second))


def worst_tile_psnr(first: Pixels, second: Pixels) -> float:
    """The lowest PSNR of any 32×32 tile, which a local artefact would pull down."""
    worst = 0.0
    for pair in _strips(first, second):
        errors: NDArray[Any] = np.atleast_3d(_squared_errors(*pair))
        area = np.array(errors.shape[2])
        for axis in (0, 1):
            starts = np.arange(0, errors.shape[axis], _TILE)
            area = np.multiply.outer(area, np.diff(starts, append=errors.shape[axis]))
            errors = np.add.reduceat(errors, starts, axis=axis, dtype=np.int64)
        worst = max(worst, float((errors.sum(axis=2) / area).max()))
    return decibels(worst)


def ssim(first: Pixels, second: Pixels) -> float:
    """scikit-image's default SSIM (7×7 uniform window), averaged over channels."""
    from skimage.metrics import structural_similarity

    if min(first.shape[:2]) < _SSIM_WINDOW:
        return math.nan
    scores, rows = [], []
    for pair in _strips(first, second, overlap=_SSIM_WINDOW - 1):
        scores.append(structural_similarity(*map(np.atleast_3d, pair), data_range=255, channel_axis=2))
        rows.append(len(pair[0]) - _SSIM_WINDOW + 1)
    return float(np.average(scores, weights=rows))


def correlation(first: Pixels, second: Pixels) -> float:
    """Pearson's coefficient over all samples."""
    sums = np.zeros(5, dtype=object)  # Python integers, which cannot overflow in the products below.
    for a, b in _strips(first, second):
        terms = (a, b, *(np.multiply(x, y, dtype=np.uint16) for x, y in ((a, a), (b, b), (a, b))))
        sums += [int(term.sum(dtype=np.int64)) for term in terms]
    sum_a, sum_b, sum_aa, sum_bb, sum_ab = sums
    spread = math.sqrt((first.size * sum_aa - sum_a**2) * (first.size * sum_bb - sum_b**2))
    return float((first.size * sum_ab - sum_a * sum_b) / spread) if spread else math.nan


def difference(first: Pixels, second: Pixels) -> Difference:
    error = mse(first, second)
    changed = sum(int(np.count_nonzero(a != b)) for a, b in _strips(first, second)) / first.size
    return Difference(
        error, decibels(error), worst_tile_psnr(first, second), ssim(first, second), correlation(first, second), changed
    )


def auc(negative_scores: ArrayLike, positive_scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties as half."""
    negatives, positives = np.sort(np.ravel(negative_scores)), np.ravel(positive_scores)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))
