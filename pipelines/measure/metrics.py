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
    correlation: float  # Pearson's coefficient over all samples.
    changed: float  # The share of samples that differ.


def decibels(mean_squared_error: float) -> float:
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf


def _strip_rows(image: Pixels) -> int:
    return _TILE * max(1, _STRIP_SAMPLES // (image[0].size * _TILE))


def _on_strips(function: Callable[[Pixels, Pixels], T], first: Pixels, second: Pixels, overlap: int = 0) -> list[T]:
    """Apply `function` to matching strips of rows, so that large images need no more memory than small ones."""
    rows = _strip_rows(first)
    strips = [slice(top, top + rows + overlap) for top in range(0, len(first), rows)]
    return map_on_all_cores(lambda strip: function(first[strip], second[strip]), strips)


def absolute_difference(first: Pixels, second: Pixels) -> Pixels:
    """|first - second| as uint8, where a plain subtraction would wrap around."""
    return np.maximum(first, second) - np.minimum(first, second)


def _squared_errors(first: Pixels, second: Pixels) -> NDArray[np.uint16]:
    return np.square(absolute_difference(first, second), dtype=np.uint16)


def _total(values: NDArray[Any]) -> int:
    return int(values.sum(dtype=np.int64))


def mse(first: Pixels, second: Pixels) -> float:
    return sum(_on_strips(lambda a, b: _total(_squared_errors(a, b)), first, second)) / first.size


def psnr(first: Pixels, second: Pixels) -> float:
    """10 log10(255² / MSE), over all channels."""
    return decibels(mse(first, second))


def worst_tile_psnr(first: Pixels, second: Pixels) -> float:
    """The lowest PSNR of any 32×32 tile, which a local artefact would pull down."""
    return decibels(max(_on_strips(lambda a, b: _worst_tile_error(_squared_errors(a, b)), first, second)))


def difference(first: Pixels, second: Pixels) -> Difference:
    """Every measure, in one pass over two arrays of one shape: (height, width) or (height, width, channels)."""
    rows = _strip_rows(first)

    def measure(a: Pixels, b: Pixels) -> tuple[list[int], float, tuple[float, int]]:
        errors, products = _squared_errors(a, b), np.multiply(a, b, dtype=np.uint16)
        similarity = _ssim_total(a, b, errors, products)
        # The rows past the strip's own are there only for SSIM's windows.
        a, b, errors, products = a[:rows], b[:rows], errors[:rows], products[:rows]
        sums = _total(errors), _total(a), _total(b), _total(np.square(a, dtype=np.uint16)), _total(products)
        return [int(np.count_nonzero(errors)), *sums], _worst_tile_error(errors), similarity

    sums, worst, similarities = zip(*_on_strips(measure, first, second, overlap=_SSIM_WINDOW - 1), strict=True)
    # Python integers, which cannot overflow in the products below.
    changed, squared_error, sum_a, sum_b, sum_aa, sum_ab = map(sum, zip(*sums, strict=True))
    count, sum_bb = first.size, squared_error + 2 * sum_ab - sum_aa  # As (a - b)² = a² - 2ab + b².
    spread = math.sqrt((count * sum_aa - sum_a**2) * (count * sum_bb - sum_b**2))
    scores, windows = map(sum, zip(*similarities, strict=True))
    return Difference(
        mse=squared_error / count,
        psnr=decibels(squared_error / count),
        worst_tile_psnr=decibels(max(worst)),
        ssim=scores / windows if windows else math.nan,
        correlation=(count * sum_ab - sum_a * sum_b) / spread if spread else math.nan,
        changed=changed / count,
    )


def _worst_tile_error(errors: NDArray[np.uint16]) -> float:
    """The highest mean of the squared errors in any tile."""
    tops, lefts = (np.arange(0, size, _TILE) for size in errors.shape[:2])
    rows = np.stack([np.atleast_3d(errors[top : top + _TILE]).sum(axis=0, dtype=np.uint32) for top in tops])
    areas = np.outer(np.diff(tops, append=errors.shape[0]), np.diff(lefts, append=errors.shape[1]))
    return float((np.add.reduceat(rows, lefts, axis=1).mean(axis=2) / areas).max())


def _ssim_total(a: Pixels, b: Pixels, errors: NDArray[np.uint16], products: NDArray[np.uint16]) -> tuple[float, int]:
    """The sum of SSIM over all 7×7 windows and channels, and their number. `errors` is (a - b)², `products` is ab.

    SSIM = (2 mean(a) mean(b) + c1) / (mean(a)² + mean(b)² + c1) × (2 cov(a, b) + c2) / (var(a) + var(b) + c2),
    with scikit-image's defaults. Sums of whole numbers make it many times faster than that library's.
    """
    import cv2

    if min(a.shape[:2]) < _SSIM_WINDOW:
        return 0, 0
    count, border = _SSIM_WINDOW**2, _SSIM_WINDOW // 2

    def window_sums(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.boxFilter(values, cv2.CV_32S, (_SSIM_WINDOW,) * 2, normalize=False)[border:-border, border:-border]

    def ratio(common: NDArray[Any], gap: NDArray[Any], constant: float) -> NDArray[np.float32]:
        top = common.astype(np.float32) + np.float32(constant)
        return top / (top + gap.astype(np.float32))

    # Both factors have the form 2xy / (x² + y²), and the denominator is 2xy + (x - y)².
    sum_a, sum_b = window_sums(a), window_sums(b)
    means, gap = 2 * sum_a * sum_b, np.square(sum_a - sum_b)
    covariance = 2 * count * window_sums(products) - means
    scores = ratio(means, gap, (0.01 * 255 * count) ** 2) * ratio(
        covariance, count * window_sums(errors) - gap, (0.03 * 255) ** 2 * count * (count - 1)
    )
    return float(scores.sum(dtype=np.float64)), scores.size


def auc(negative_scores: ArrayLike, positive_scores: ArrayLike) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, with ties as half."""
    negatives, positives = np.sort(np.ravel(negative_scores)), np.ravel(positive_scores)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))
