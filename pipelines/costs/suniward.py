"""S-UNIWARD (Holub, Fridrich and Denemark, 2014): a change is cheap where the image is busy in every direction."""

from pipelines.arrays import Floats
from pipelines.costs.filters import WAVELET_REACH, map_channels, wavelet_sums
from pipelines.io.images import Pixels

_STABILISER = 1


def costs(pixels: Pixels) -> Floats:
    """Σ |change in R| / (|R| + 1) over the wavelet residuals R. Pixels are (height, width[, channels])."""
    return map_channels(_plane_costs, pixels, WAVELET_REACH)


def _plane_costs(plane: Floats) -> Floats:
    first, second, third = wavelet_sums(plane, lambda size: 1 / (size + _STABILISER))
    return first + second + third
