"""J-UNIWARD (Holub, Fridrich and Denemark, 2014): S-UNIWARD's measure for a change to a JPEG coefficient."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.costs import filters
from pipelines.costs.filters import BANDS, WAVELET_REACH, correlate, mirrored
from pipelines.data.tiles import map_tiles
from pipelines.io import dct

_STABILISER = 2**-6
_TOUCHED = 8 + WAVELET_REACH  # The residuals that a block touches, each way.


def _impacts(wavelet: NDArray[np.float64]) -> Floats:
    """(8, 23): how much each cosine of a block changes the residuals along one axis."""
    return np.abs([np.correlate(cosine, wavelet, "full") for cosine in dct.BASIS]).astype(np.float32)


_IMPACTS = [(_impacts(down), _impacts(across)) for down, across in BANDS]


def costs(coefficients: dct.Coefficients, table: dct.Table) -> Floats:
    """Σ |change in R| / (|R| + 1/64) over the wavelet residuals R of the decompressed image.

    Cosines and wavelets are both separable, so with S the 23×23 values of 1 / (|R| + 1/64) around a block, its costs in
    one band are table ∘ (D·S·Aᵀ), where D and A are the impacts down and across. As in the authors' program, the image
    is rounded to 8 bits, and S lies one pixel further down and right than the paper says.
    """

    def on_tile(window: dct.Coefficients) -> Floats:
        pixels = np.rint(dct.decompress(window, table)).clip(0, 255) - 128
        padded = mirrored(pixels, WAVELET_REACH - 1, WAVELET_REACH + 1)
        transposed = np.zeros(window.shape[::-1], np.float32)
        for band, (down, across) in zip(BANDS, _IMPACTS, strict=True):
            suitability = 1 / (np.abs(correlate(padded, *band)) + _STABILISER)
            transposed += _weigh_rows(across, _turned(_weigh_rows(down, suitability)))
        return dct.times_table(_turned(transposed), table)

    return map_tiles(on_tile, [coefficients], radius=WAVELET_REACH + 1, tile=filters.TILE, dtype=np.float32)


def _turned(plane: Floats) -> Floats:
    return np.asarray(cv2.transpose(plane))  # Several times faster than NumPy's copy.


def _weigh_rows(impacts: Floats, plane: Floats) -> Floats:
    """(8·blocks + 15, width) to (8·blocks, width)."""
    windows = sliding_window_view(plane, _TOUCHED, axis=0)[::8].swapaxes(1, 2)
    return (impacts @ windows).reshape(-1, plane.shape[1])
