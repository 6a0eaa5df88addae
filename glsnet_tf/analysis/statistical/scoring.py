"""From a test's statistic to its score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def score(evidence: float) -> float:
    """`evidence` is a statistic over its threshold, so 1 gives ½. A score ranks images, and is no probability."""
    return float(scores(np.array(evidence)))


def scores(evidence: NDArray[Any]) -> NDArray[np.float32]:
    power = evidence.clip(0, 100) ** 4
    return np.asarray(power / (1 + power), np.float32)


def common_rate(totals: NDArray[Any], weights: NDArray[Any], variance: float) -> tuple[float, float]:
    """The rate Σ totals / Σ weights, and how many standard errors it is above zero.

    `variance` is that of Σ totals in theory. Hidden data shifts every group alike and a picture's quirks do not, so
    the groups' scatter about the common rate is used instead where it is larger.
    """
    rate = totals.sum() / weights.sum()
    scatter = np.square(totals - rate * weights).sum()
    return float(rate), float(totals.sum() / np.sqrt(max(variance, scatter, 1e-9)))
