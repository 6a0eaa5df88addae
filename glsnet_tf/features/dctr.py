"""DCTR (Holub and Fridrich, 2015): the block transform at every shift of the grid, weighted by the map.

For each of the 64 modes and each shift, up to mirroring and transposing, the features count the coefficients' sizes.
"""

from typing import Any

import cv2
import numpy as np

from glsnet_tf.inputs.views import block_chances
from pipelines.arrays import Floats
from pipelines.compiling import compiled
from pipelines.io import dct
from pipelines.io.images import Pixels

_LEVELS = 5
_KEPT = np.triu_indices(40)  # Over (shift, mode) down and (shift, mode) across.


def features(view: Pixels, quality: int) -> Floats:
    """4,100 features. The quality sets the width of a level."""
    step = max(8 * (2 - quality / 50), 0.2) if quality >= 50 else 400 / quality
    pixels = (view[..., 0].astype(np.float32) - 128) / np.float32(step)
    across = np.ascontiguousarray(np.lib.stride_tricks.sliding_window_view(pixels, 8, axis=1)) @ dct.BASIS.T
    # A window's weight is the spread of the changes that can reach it.
    reaching = cv2.blur(block_chances(view).repeat(8, 0).repeat(8, 1), (8, 8), anchor=(0, 0))
    # (shift down, shift across, level, mode down and across): the weight at that level or above.
    above = np.zeros((5, 5, _LEVELS, 64), np.float32)
    compiled(_count)(across.reshape(len(pixels), -1), dct.BASIS, np.sqrt(reaching.clip(1e-8)), above)
    shares = -np.diff(above, axis=2, append=0) / above[:, :, :1]
    by_axes = shares.reshape(5, 5, _LEVELS, 8, 8).transpose(0, 3, 1, 4, 2).reshape(40, 40, _LEVELS)
    return np.sqrt((by_axes + by_axes.swapaxes(0, 1))[_KEPT].clip(0) / 2, dtype=np.float32).ravel()


def _count(across: Any, basis: Any, weights: Any, above: Any) -> None:
    """`across` is (height, windows × 8): each row's transform."""
    length = across.shape[1]
    sizes, spread = np.empty(length, np.float32), np.empty(length, np.float32)
    sums = np.zeros((5, 8, _LEVELS, length), np.float32)  # By column, so that the inner loops are long and plain.
    zero = np.float32(0)
    for top in range(len(across) - 7):
        shift = min(top % 8, -top % 8)
        for at in range(length):
            spread[at] = weights[top, at >> 3]
        for mode in range(8):
            sizes[:] = 0
            for row in range(8):
                line, factor = across[top + row], basis[mode, row]
                for at in range(length):
                    sizes[at] += factor * line[at]
            for level in range(_LEVELS):
                line, least = sums[shift, mode, level], np.float32(level - 0.5)
                for at in range(length):
                    weight = spread[at]
                    line[at] += weight if abs(sizes[at]) >= least else zero
    for shift, mode, level in np.ndindex(5, 8, _LEVELS):
        for at in range(length):
            left = at >> 3
            above[shift, min(left % 8, -left % 8), level, 8 * mode + (at & 7)] += sums[shift, mode, level, at]
