"""J-UNIWARD (Holub, Fridrich and Denemark, 2014): S-UNIWARD's measure for a change to a JPEG coefficient."""

import functools

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.costs import filters
from pipelines.costs.filters import BANDS, WAVELET_REACH, correlate, mirrored
from pipelines.costs.payload import pieces
from pipelines.data.tiles import map_tiles
from pipelines.io import dct

_STABILISER = 2**-6
_TOUCHED = 8 + WAVELET_REACH  # The residuals that a block touches, each way.
_MARGINS = WAVELET_REACH - 1, WAVELET_REACH + 1  # The pixels that they need before and after it.
AROUND = 5  # Those pixels lie in this many blocks, each way.
_BLOCKS_AT_ONCE = 128  # Stays in the processor's cache.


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
        padded = mirrored(_pixels(window, table), *_MARGINS)
        transposed = np.zeros(window.shape[::-1], np.float32)
        for band, (down, across) in zip(BANDS, _IMPACTS, strict=True):
            suitability = 1 / (np.abs(correlate(padded, *band)) + _STABILISER)
            transposed += _weigh_rows(across, _turned(_weigh_rows(down, suitability)))
        return dct.times_table(_turned(transposed), table)

    return map_tiles(on_tile, [coefficients], radius=WAVELET_REACH + 1, tile=filters.TILE, dtype=np.float32)


def costs_of_blocks(coefficients: dct.Coefficients, table: dct.Table, places: NDArray[np.intp]) -> Floats:
    """(blocks, 8, 8): `costs` of only the blocks whose rows and columns are `places`, shaped (2, blocks).

    Each takes several times as long as it would among all. The plane must have at least `AROUND` blocks each way.
    """
    side, found = 8 * AROUND, np.zeros((places.shape[1], 8, 8), np.float32)
    surroundings = sliding_window_view(coefficients, (side, side))[::8, ::8]
    corners = (places - AROUND // 2).clip(0, np.array(surroundings.shape[:2])[:, None] - 1)
    for part in pieces(len(found), _BLOCKS_AT_ONCE):
        pixels = _pixels(surroundings[*corners[:, part]].reshape(-1, side), table).reshape(-1, side, side)
        rows, columns = places[:, part] - corners[:, part]
        for (first, second), (down, across) in zip(_band_matrices(), _IMPACTS, strict=True):
            residuals = first[rows] @ pixels @ second[columns].swapaxes(1, 2)
            found[part] += down @ (1 / (np.abs(residuals) + _STABILISER)) @ across.T
    return found * table.astype(np.float32)


@functools.cache
def _band_matrices() -> Floats:
    """(bands, 2, 5, 23, 40): each filter as a matrix from pixels to residuals, for each place of the block."""
    padded = np.pad(np.eye(8 * AROUND), (_MARGINS, (0, 0)), "symmetric")
    filtered = np.einsum("rpt,bft->bfrp", sliding_window_view(padded, WAVELET_REACH + 1, axis=0), np.array(BANDS))
    return np.stack([filtered[:, :, 8 * place :][:, :, :_TOUCHED] for place in range(AROUND)], 2, dtype=np.float32)


def _pixels(coefficients: dct.Coefficients, table: dct.Table) -> Floats:
    return np.rint(dct.decompress(coefficients, table)).clip(0, 255) - 128


def _turned(plane: Floats) -> Floats:
    return np.asarray(cv2.transpose(plane))  # Several times faster than NumPy's copy.


def _weigh_rows(impacts: Floats, plane: Floats) -> Floats:
    """(8·blocks + 15, width) to (8·blocks, width)."""
    windows = sliding_window_view(plane, _TOUCHED, axis=0)[::8].swapaxes(1, 2)
    return (impacts @ windows).reshape(-1, plane.shape[1])
