"""From a detector's raw outputs on validation pairs to a threshold, a score, and a sense of what is familiar."""

from dataclasses import dataclass

import numpy as np

from glsnet_tf.decision.head import sigmoid
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_MOST_FLAT = 0.75  # No photo that a detector can judge is flatter than this, whatever it was trained on.
_SAMPLED_ROWS = 128


@dataclass(frozen=True)
class Calibration:
    threshold: float
    slope: float
    least_traits: list[float]
    most_traits: list[float]

    def score(self, output: float) -> float:
        """From 0 to 1, with the threshold at a half."""
        return float(sigmoid(self.slope * (output - self.threshold)))

    def is_familiar(self, found: Floats) -> bool:
        return bool((found >= self.least_traits).all() and (found <= self.most_traits).all())


def traits(pixels: Pixels) -> Floats:
    """How flat and how busy an image is: the share of equal neighbours, and the log of the mean second difference."""
    rows = pixels[:: max(len(pixels) // _SAMPLED_ROWS, 1), :, pixels.shape[2] // 2].astype(np.int16)
    steps = np.diff(rows, axis=1)
    return np.array([np.mean(steps == 0), np.log1p(np.abs(np.diff(steps, axis=1)).mean())])


def calibrate(covers: Floats, stegos: Floats, seen_traits: Floats, false_alarms: float | None) -> Calibration:
    """`covers` and `stegos` are outputs on the same pairs."""
    # Counting errors smoothly keeps one image from moving the threshold, and centres it in a gap.
    width = 0.2 * float(min(np.median(np.abs(stegos - covers)), covers.std(), stegos.std())) + 1e-6
    outputs = np.concatenate([covers, stegos])
    cuts = np.union1d(np.quantile(outputs, np.linspace(0, 1, 200)), np.linspace(outputs.min(), outputs.max(), 200))
    errors = [sigmoid((covers - cut) / width).mean() + sigmoid((cut - stegos) / width).mean() for cut in cuts]
    best = cuts[np.isclose(errors, min(errors), rtol=0, atol=1e-9)]
    threshold = float(best[0] + best[-1]) / 2
    if false_alarms is not None:
        threshold = max(threshold, float(np.quantile(covers, 1 - false_alarms, method="higher")) + 1e-6)

    margins = np.concatenate([threshold - covers, stegos - threshold])
    slopes = np.geomspace(0.02, 5, 60) / width
    slope = float(slopes[np.argmin([np.logaddexp(0, -slope * margins).mean() for slope in slopes])])

    least, most = seen_traits.min(axis=0), seen_traits.max(axis=0)
    slack = 0.15 * (most - least) + 0.02
    return Calibration(
        threshold, slope, (least - slack).tolist(), np.minimum(most + slack, [_MOST_FLAT, np.inf]).tolist()
    )
