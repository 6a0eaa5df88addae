"""Finding the 8×8 blocks and the quantisation table of the JPEG that an image was decoded from."""

import functools

import numpy as np
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.io import dct
from pipelines.io.images import Pixels

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LEAST_STEP = 3  # That leaves a gap, since rounding the pixels moves a coefficient by about 0.3.

_LARGEST = 255
_NOISE = 0.7  # Of a coefficient, when every lowest bit was overwritten.


def likeliest_origin(pixels: Pixels) -> tuple[int, int]:
    """The row and column of the first block. Within a block, JPEG leaves least of the finest pattern."""
    import cv2

    top, left = (max(side // 2 - 128, 0) // 8 * 8 for side in pixels.shape[:2])
    green = pixels[top : top + 256, left : left + 256, pixels.shape[2] // 2].astype(np.float32)
    phases = []
    for plane in (green, green.T):
        finest = np.abs(cv2.filter2D(plane, -1, dct.BASIS[7, :, None], anchor=(0, 0))).sum(axis=1)
        phases.append(int(finest[: len(finest) // 8 * 8 - 8].reshape(-1, 8).sum(axis=0).argmin()))
    return phases[0], phases[1]


def cut(pixels: Pixels) -> Pixels:
    """A view of shape (block rows, block columns, 8, 8, channels)."""
    rows, columns = len(pixels) // 8, pixels.shape[1] // 8
    return pixels[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8, -1).swapaxes(1, 2)


def exact_luma(pixels: Pixels) -> Floats:
    samples = pixels.astype(np.float32)
    return samples[..., 0] if pixels.shape[-1] == 1 else samples @ _LUMA


def telling(blocks: Pixels) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The indices, luma and coefficients of those (blocks, 64, channels) that can be traced back to a JPEG.

    Clipped ones cannot, nor flat ones, whose rounding errors all go one way. Graphics repeat a few blocks, whose
    coefficients would pass for multiples of a step, so only one of each kind is kept.
    """
    unclipped = np.flatnonzero((blocks - np.uint8(2)).max(axis=(1, 2)) < 252)
    # Rounding red, green and blue moves their luma by less than a half, so this is the decoder's own.
    luma = np.rint(exact_luma(blocks[unclipped]))
    coefficients = (luma - 128) @ dct.TO_MODES
    distinct = np.unique(coefficients[:, 1:] @ np.sqrt(np.arange(2, 65, dtype=np.float32)), return_index=True)[1]
    kept = np.sort(distinct[(np.abs(coefficients[distinct, 1:]) > 2.5).sum(axis=1) >= 2])
    return unclipped[kept], luma[kept], coefficients[kept]


def restored(coefficients: Floats) -> Floats:
    """From (blocks, 64) coefficients to as many pixels, without the offset of 128."""
    return coefficients @ dct.TO_MODES.T


def steps(coefficients: Floats) -> NDArray[np.intp]:
    """Each mode's step, or 0 where its values do not gather at the multiples of any."""
    sizes = np.rint(np.abs(coefficients)).clip(0, _LARGEST + 1).astype(np.intp)
    counts = np.bincount((sizes + (_LARGEST + 2) * np.arange(64)).ravel(), minlength=64 * (_LARGEST + 2))
    histograms = counts.reshape(64, -1)[:, :-1].astype(np.float32)
    odds = histograms @ _log_odds()
    best, modes = odds.argmax(axis=1), np.arange(64)
    # Unquantised values thin out away from zero, and that also fits a small step. Quantised ones leave a gap.
    between = (np.arange(_LARGEST + 1) >= 2) & (np.arange(_LARGEST + 1) <= np.maximum(best - 2, 2)[:, None])
    first_gap = (histograms * between).max(axis=1)
    found = (odds[modes, best] > 5) & ((first_gap == 0) | (histograms[modes, best] > 1.5 * first_gap + 3))
    return np.where(found, best, 0)


def with_small_steps(found: NDArray[np.intp], coefficients: Floats) -> NDArray[np.intp]:
    """Steps of 2 and 3 leave no clear gap, but many blocks together show their period."""
    found = found.copy()
    for step in (3, 2):
        modes = np.flatnonzero(found == 0)
        sizes = np.abs(coefficients[:: len(coefficients) // 4000 + 1, modes])
        nonzero = sizes > step / 2
        fit, count = (np.cos(sizes * np.float32(2 * np.pi / step)) * nonzero).sum(axis=0), nonzero.sum(axis=0)
        found[modes[fit > np.maximum(3 * np.sqrt(count), 0.15 * count)]] = step
    return found


@functools.cache
def _log_odds() -> Floats:
    """(sizes, steps): how much likelier a size is with that step than with none. Sizes near 0 say nothing."""
    sizes, candidates = np.arange(_LARGEST + 1)[:, None], np.arange(_LEAST_STEP, 128)
    distance = sizes - candidates * np.maximum(np.rint(sizes / candidates), 1)
    density = np.exp(-((distance / _NOISE) ** 2) / 2) / (_NOISE * np.sqrt(2 * np.pi))
    odds = np.zeros((_LARGEST + 1, 128), np.float32)
    odds[_LEAST_STEP:, _LEAST_STEP:] = np.log(0.95 * candidates * density + 0.05)[_LEAST_STEP:]
    return odds
