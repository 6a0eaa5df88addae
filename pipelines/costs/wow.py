"""WOW (Holub and Fridrich, 2012): a change is dear if the image is smooth in any one direction."""

import numpy as np

from pipelines.arrays import Floats
from pipelines.costs.filters import WAVELET_REACH, map_channels, wavelet_sums
from pipelines.io.images import Pixels

_LEAST_ACTIVITY = 1e-3  # Above float32's rounding noise, so that all flat areas cost the same.


def costs(pixels: Pixels) -> Floats:
    """Σ 1 / ξ over three wavelet bands, where ξ = Σ |change in R|·|R|. Pixels are (height, width[, channels])."""
    return map_channels(_plane_costs, pixels, WAVELET_REACH)


def _plane_costs(plane: Floats) -> Floats:
    first, second, third = (1 / np.maximum(band, _LEAST_ACTIVITY) for band in wavelet_sums(plane, lambda size: size))
    return first + second + third
