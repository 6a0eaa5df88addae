"""The filters that several costs share. Images are mirrored at their edges."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.data.tiles import map_tiles

TILE = 512

# The Daubechies-8 decomposition filters.
HIGH_PASS = np.array([
    -0.05441584224308161, 0.3128715909144659, -0.6756307362980128, 0.5853546836548691,
    0.015829105256023893, -0.2840155429624281, -0.00047248457399797254, 0.128747426620186,
    0.01736930100202211, -0.04408825393106472, -0.013981027917015516, 0.008746094047015655,
    0.00487035299301066, -0.000391740372995977, -0.0006754494059985568, -0.00011747678400228192,
])  # fmt: skip
LOW_PASS = HIGH_PASS[::-1] * (-1) ** np.arange(16)
# The three directional bands, as (filter down, filter across).
BANDS = (LOW_PASS, HIGH_PASS), (HIGH_PASS, LOW_PASS), (HIGH_PASS, HIGH_PASS)
WAVELET_REACH = len(HIGH_PASS) - 1


def map_channels(function: Callable[[Floats], Floats], pixels: NDArray[Any], radius: int) -> Floats:
    """Apply a function of a float32 plane, which looks `radius` pixels around, to each channel in bounded memory."""

    def on_tile(window: NDArray[Any]) -> Floats:
        planes = [function(window[..., channel].astype(np.float32)) for channel in range(window.shape[2])]
        return planes[0][..., None] if len(planes) == 1 else np.dstack(planes)

    return map_tiles(on_tile, [np.atleast_3d(pixels)], radius=radius, tile=TILE, dtype=np.float32).reshape(pixels.shape)


def mirrored(plane: Floats, before: int, after: int) -> Floats:
    return np.asarray(cv2.copyMakeBorder(plane, before, after, before, after, cv2.BORDER_REFLECT))


def local_mean(plane: Floats, side: int) -> Floats:
    return np.asarray(cv2.blur(plane, (side, side), borderType=cv2.BORDER_REFLECT))


def correlate(plane: Floats, down: NDArray[Any], across: NDArray[Any]) -> Floats:
    """out[y, x] = Σ down[i]·across[j]·plane[y + i, x + j], for the places where the whole filter fits."""
    filtered = np.asarray(cv2.sepFilter2D(plane, -1, across, down, anchor=(0, 0)), np.float32)
    return filtered[: len(plane) + 1 - len(down), : plane.shape[1] + 1 - len(across)]


def wavelet_sums(plane: Floats, weigh: Callable[[Floats], Floats]) -> list[Floats]:
    """For each band F, with residual R = F * plane: at each pixel, Σ |F|·weigh(|R|) over the residuals it touches."""
    # Every band sums to zero, so centring changes nothing but spares float32 some cancellation.
    padded = mirrored(plane - 128, WAVELET_REACH, WAVELET_REACH)
    return [
        correlate(weigh(np.abs(correlate(padded, down[::-1], across[::-1]))), np.abs(down), np.abs(across))
        for down, across in BANDS
    ]
