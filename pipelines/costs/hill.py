"""HILL (Li, Wang, Huang and Li, 2014): one high-pass filter finds texture, and two means spread the costs."""

import numpy as np

from pipelines.arrays import Floats
from pipelines.costs.filters import correlate, local_mean, map_channels, mirrored
from pipelines.io.images import Pixels

_SECOND_DIFFERENCE = np.array([-0.5, 1, -0.5])
_LEAST_ACTIVITY = np.finfo(np.float32).eps
_REACH = 1 + 1 + 7


def costs(pixels: Pixels) -> Floats:
    """mean₁₅ₓ₁₅(1 / mean₃ₓ₃|R|), with R the 3×3 Ker-Böhme residual. Pixels are (height, width[, channels])."""
    return map_channels(_plane_costs, pixels, _REACH)


def _plane_costs(plane: Floats) -> Floats:
    residual = correlate(mirrored(plane, 1, 1), _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    return local_mean(1 / np.maximum(local_mean(np.abs(residual), 3), _LEAST_ACTIVITY), 15)
