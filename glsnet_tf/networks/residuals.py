"""Filters that suppress image content and leave the noise in which changes hide."""

import numpy as np
from keras import ops
from numpy.typing import NDArray

from pipelines.train.layers import HighPass
from pipelines.train.trainer import Tensor

KERNEL_SIDE = 5
# Brightness and two colour differences, in which a photo has little noise of its own.
_COLOUR_MIXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]).T / np.sqrt([3, 2, 6])

# Orders of finite difference, (down, across).
_ORDERS = [(0, 2), (2, 0), (1, 1), (2, 2), (4, 4), (0, 4), (4, 0), (3, 3)]
_ORDERS += [(2, 4), (4, 2), (1, 3), (3, 1), (0, 1), (1, 0), (0, 3), (3, 0)]


def _difference(order: int, side: int = KERNEL_SIDE) -> NDArray[np.float64]:
    taps = np.diff(np.eye(order + 1), order, axis=0)[0]
    before = (side - len(taps)) // 2
    return np.pad(taps / np.linalg.norm(taps), (before, side - len(taps) - before))


def high_pass_kernels(count: int) -> NDArray[np.float64]:
    """Up to 16 products of finite differences with unit energy, shaped (5, 5, count). The most general come first."""
    return np.stack([np.outer(_difference(down), _difference(across)) for down, across in _ORDERS[:count]], axis=-1)


def band_kernels(side: int) -> NDArray[np.float64]:
    """The three detail bands of a wavelet, in two lengths, shaped (side, side, 6)."""
    highs = [_difference(order, side) for order in (2, 4)]
    bands = [band for high in highs for band in ((high, np.abs(high)), (np.abs(high), high), (high, high))]
    return np.stack([np.outer(*band) for band in bands], axis=-1)


def per_channel(
    kernels: NDArray[np.float64], channels: int, mixes: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """A convolution kernel that applies each filter to each channel, or to each column of `mixes`."""
    mixes = np.eye(channels) if mixes is None else mixes
    return np.einsum("yxk,im->yxikm", kernels, mixes).reshape(*kernels.shape[:2], channels, -1)


def learned_residuals(image: Tensor, kernels: NDArray[np.float64]) -> Tensor:
    """A valid convolution with filters that start as these kernels on each channel."""
    channels = image.shape[-1]
    mixes = _COLOUR_MIXES if channels == 3 else None
    return HighPass(per_channel(kernels, channels, mixes), "filters")(image)


def parity(image: Tensor) -> Tensor:
    """1 for an even sample and -1 for an odd one: the change that flips its lowest bit."""
    return 1 - 2 * (image - 2 * ops.floor(image / 2))


def mirrored(features: Tensor, border: int) -> Tensor:
    return ops.pad(features, ((0, 0), (border, border), (border, border), (0, 0)), mode="symmetric")
