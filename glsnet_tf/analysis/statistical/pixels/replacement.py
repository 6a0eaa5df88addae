"""Three ways to tell overwritten low bits from the picture's own, given its residuals summed by sample value.

A large weighted-stego estimate is not enough: clipping, flat graphics and stretched tones also give one.
"""

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.statistical.pixels.residuals import ByValue, signs

_MOST_PLANES = 6
_LEAST_RATE = 0.015
_VALUES = np.arange(256, dtype=np.uint8)
_PARITY = signs(_VALUES, 0)
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_LEVELS_THRESHOLD = 3.8
_PLANES_THRESHOLD = 7


def at_all_levels(table: ByValue) -> float:
    """Evidence, with 1 as its threshold, that dark, middle and bright samples all show the same rate."""

    def by_level(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        # Smoothing t·r over neighbouring values leaves only what alternates with t. Clipped values are left out.
        return np.convolve(sums.sum(axis=0)[1:-1], _SMOOTHING, "valid").reshape(-1, 2).sum(axis=1)

    counts = by_level(table.counts)
    used = counts >= 16
    if used.sum() < 6:
        return 0
    weights = by_level(table.weights)[used]
    rates = by_level(2 * _PARITY * table.totals)[used] / weights
    variances = np.maximum(by_level(4 * table.squares)[used], weights) / weights**2
    # No level counts as more exact than ±0.08, so that a few large flat areas cannot decide.
    shares = 1 / (variances + 0.08**2)
    shares /= shares.sum()
    rate, levels = shares @ rates, 1 / (shares @ shares)
    # Random bits even out odd and even values, whereas a change of contrast can favour one kind.
    imbalance = shares @ (by_level(_PARITY * table.counts)[used] / counts[used])
    # They also put both values of a pair (2k, 2k + 1) into use, which the few colours of a graphic do not.
    mixed = table.counts.reshape(-1, 2).min(axis=1).sum() / table.counts.sum()
    if levels < 5 or not max(_LEAST_RATE, 2 * abs(float(imbalance))) < rate < 8 * mixed:
        return 0
    scatter = 2 * np.square(shares * (rates - rate)).sum() * levels / (levels - 1)  # Levels overlap, hence the 2.
    return float(rate / np.sqrt(max(scatter, shares**2 @ variances))) / _LEVELS_THRESHOLD


def in_flat_colours(table: ByValue) -> float:
    """Evidence from flat colours that are speckled with the other value of their pair (2k, 2k + 1) and no third one.

    Random specks cannot be predicted at all, so the two values' mean residuals differ by 1. In shading they do not.
    """
    counts, weights, totals = (sums.reshape(-1, 128, 2) for sums in table[:3])
    pair = weights.sum(axis=2) + 1e-9
    flipped = weights.min(axis=2) / pair
    means = totals / (weights + 1e-9)
    fitting = (flipped > _LEAST_RATE / 2) & (np.abs(means[..., 1] - means[..., 0] - 1) < 0.15)
    # Noise would also reach the next values. Those do not count if they are a speckled colour of their own.
    others = weights * ~(fitting & (flipped < 0.3))[..., None]
    beside = np.zeros_like(pair)
    beside[:, 1:] += others[:, :-1, 1]
    beside[:, :-1] += others[:, 1:, 0]
    speckled = fitting & (counts.min(axis=2) >= 50) & (beside < 0.2 * flipped * pair)
    speckled[:, 0] = False  # Faint noise on clipped black looks the same.
    return float(pair[speckled].sum() / pair[:, 1:].sum()) / 0.3


def whole_planes(table: ByValue) -> tuple[int, float]:
    """How many of the lowest planes are wholly random, and the evidence for it.

    With k such planes the estimate is 1 in each, and the histogram is level within each run of 2^k values.
    """
    planes, evidence = 0, 0.0
    for plane in range(_MOST_PLANES + 1):
        scale = 2 ** (plane - 1) * table.weights.sum()
        rate, error = (table.totals @ signs(_VALUES, plane)).sum() / scale, np.sqrt(table.squares.sum()) / scale
        runs = table.counts.reshape(-1, 2 << plane)
        runs = runs[runs.any(axis=1)]
        means = runs.mean(axis=1, keepdims=True)
        freedom, chi_square = runs.size - len(runs), (np.square(runs - means) / means).sum()
        # Real messages are not perfectly random, so counts may also stray by a tenth.
        if abs(rate - 1) > 0.12 + 4 * error or chi_square > freedom + 5 * np.sqrt(2 * freedom) + 0.1**2 * runs.sum():
            break
        planes, evidence = plane + 1, max(evidence, rate / max(error, 0.02) / _PLANES_THRESHOLD)
    return (planes, float(evidence)) if planes <= _MOST_PLANES else (0, 0)  # With more, there is no picture.
