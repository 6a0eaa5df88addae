"""Where a detector's scores start to count, as set on clean images that it was not trained on."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glsnet_tf.analysis.learned.classifier import Reading

LEAST_REFERENCES = 10
SIZES = 1, 2, 9  # The fewest tiles of each size of image. A mean over more tiles is steadier.

_FALSE_ALARMS = 0.005  # Aimed at on a reference's source. Scores have a longer tail than is assumed, which adds some.
_LEAST_SPREAD = 0.6  # Images that all score alike, such as copies of one, say little about the next.
_DISTANCE_ROOM = 1.25


def size_of(reading: Reading) -> int:
    return bisect.bisect_right(SIZES, reading.weights.size) - 1


@dataclass(frozen=True)
class Thresholds:
    overall: Sequence[float]  # For each of the `SIZES`.
    regional: float
    distance: float  # An image further from the training images is unfamiliar.

    def margins(self, reading: Reading) -> tuple[float, float]:
        """By how much the overall and the regional score exceed their thresholds."""
        return reading.overall - self.overall[size_of(reading)], reading.regional - self.regional

    def knows(self, reading: Reading) -> bool:
        return reading.distance <= self.distance

    def flags(self, reading: Reading) -> bool:
        return self.knows(reading) and max(self.margins(reading)) > 0

    def fitted_to(self, clean: Sequence[Reading]) -> "Thresholds":
        """For the source of these images. The overall thresholds move either way, and the others only widen."""
        overall, regional = zip(*map(self.margins, clean), strict=True)
        shift = upper_bound(overall)
        return replace(
            self,
            overall=[threshold + shift for threshold in self.overall],
            regional=self.regional + max(max(regional) + _LEAST_SPREAD, 0),
            distance=max(self.distance, _DISTANCE_ROOM * max(reading.distance for reading in clean)),
        )


def upper_bound(scores: Sequence[float]) -> float:
    """What the next clean score will rarely exceed: mean + t·deviation·√(1 + 1/n), or the scores' own quantile."""
    from scipy.special import stdtrit

    count, spread = len(scores), max(float(np.std(scores, ddof=1)), _LEAST_SPREAD)
    normal = np.mean(scores) + stdtrit(count - 1, 1 - _FALSE_ALARMS) * spread * np.sqrt(1 + 1 / count)
    return float(max(normal, np.quantile(scores, 1 - _FALSE_ALARMS, method="higher")))


def to_score(margin: float | np.ndarray) -> np.ndarray:
    """From log-odds above a threshold to a score from 0 to 1, with 0.5 at the threshold."""
    return 0.5 + np.tanh(np.divide(margin, 4)) / 2
