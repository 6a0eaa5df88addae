"""How far two 8-bit images differ, and how well scores separate two classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores

T = TypeVar("T")

_STRIP_SAMPLES = 2**18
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


def _on_strips(function: Callable[[Pixels, Pixels], T], first: Pixels, second: Pixels, overlap: int = 0) -> list[T]:
    """Works on matching runs of rows, so that memory stays flat however large the images are."""
    rows = _TILE * max(1, _STRIP_SAMPLES // (first[0].size * _TILE))
    strips = [slice(top, top + rows + overlap) for top in range(0, len(first) - overlap, rows)]
    return map_on_all_cores(lambda strip: function(first[strip], second[strip]), strips)


def absolute_difference(first: Pixels, second: Pixels) -> Pixels:
    """Without widening: a plain uint8 subtraction would wrap around."""
    return np.maximum(first, second) - np.minimum(first, second)


def _squared_errors(first: Pixels, second: Pixels) -> NDArray[np.uint16]:
    return np.square(absolute_difference(first, second), dtype=np.uint16)


def _total(values: NDArray[Any]) -> int:
    return int(values.sum(dtype=np.int64))


def mse(first: Pixels, second: Pixels) -> float:
    return sum(_on_strips(lambda a, b: _total(_squared_errors(a, b)), first, second)) / first.size


def psnr(first: Pixels, second: Pixels) -> float:
    """Peak 255, over all channels."""
    return decibels(mse(first, second))


def worst_tile_psnr(first: Pixels, second: Pixels) -> float:
    """The lowest PSNR of any 32×32 tile, which a local artefact would pull down."""

    def worst(a: Pixels, b: Pixels) -> float:
        errors = np.atleast_3d(_squared_errors(a, b))
        tops, lefts = (np.arange(0, size, _TILE) for size in errors.shape[:2])
        rows = np.stack([errors[top : top + _TILE].sum(axis=0, dtype=np.uint32) for top in tops])
        areas = np.outer(np.diff(tops, append=a.shape[0]), np.diff(lefts, append=a.shape[1]))
        return float((np.add.reduceat(rows, lefts, axis=1).mean(axis=2) / areas).max())

    return decibels(max(_on_strips(worst, first, second)))


def ssim(first: Pixels, second: Pixels) -> float:
    """scikit-image's default SSIM (7×7 uniform window), averaged over channels. Whole-number sums are far faster."""
    import cv2

    if min(first.shape[:2]) < _SSIM_WINDOW:
        return math.nan
    count, border = _SSIM_WINDOW**2, _SSIM_WINDOW // 2

    def window_sums(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.boxFilter(values, cv2.CV_32S, (_SSIM_WINDOW,) * 2, normalize=False)[border:-border, border:-border]

    def ratio(common: NDArray[Any], gap: NDArray[Any], constant: float) -> NDArray[np.float32]:
        top = common.astype(np.float32) + np.float32(constant)
        return top / (top + gap.astype(np.float32))

    def total(a: Pixels, b: Pixels) -> tuple[float, int]:
        # Both factors have the form 2xy / (x² + y²), and the denominator is 2xy + (x - y)².
        sum_a, sum_b = window_sums(a), window_sums(b)
        means, gap = 2 * sum_a * sum_b, np.square(sum_a - sum_b)
        covariance = 2 * count * window_sums(np.multiply(a, b, dtype=np.uint16)) - means
        scores = ratio(means, gap, (0.01 * 255 * count) ** 2) * ratio(
            covariance, count * window_sums(_squared_errors(a, b)) - gap, (0.03 * 255) ** 2 * count * (count - 1)
        )
        return float(scores.sum(dtype=np.float64)), scores.size

    totals, sizes = zip(*_on_strips(total, first, second, overlap=2 * border), strict=True)
    return sum(totals) / sum(sizes)


def correlation(first: Pixels, second: Pixels) -> float:
    """Pearson's coefficient over all samples."""

    def totals(a: Pixels, b: Pixels) -> list[int]:
        return list(map(_total, (a, b, *(np.multiply(x, y, dtype=np.uint16) for x, y in ((a, a), (b, b), (a, b))))))

    # Python integers, which cannot overflow in the products below.
    sums = map(sum, zip(*_on_strips(totals, first, second), strict=True))
    sum_a, sum_b, sum_aa, sum_bb, sum_ab = sums
    spread = math.sqrt((first.size * sum_aa - sum_a**2) * (first.size * sum_bb - sum_b**2))
    return float((first.size * sum_ab - sum_a * sum_b) / spread) if spread else math.nan


def difference(first: Pixels, second: Pixels) -> Difference:
    error = mse(first, second)
    changed = sum(_on_strips(lambda a, b: int(np.count_nonzero(a != b)), first, second)) / first.size
    return Difference(
        error, decibels(error), worst_tile_psnr(first, second), ssim(first, second), correlation(first, second), changed
    )


def auc(negative_scores: ArrayLike, positive_scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties as half."""
    negatives, positives = np.sort(np.ravel(negative_scores)), np.ravel(positive_scores)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))
