"""Counts of a JPEG's own coefficients, after its rich model (Kodovský and Fridrich, 2012).

They catch tools that choose coefficients by value, which decompressing blurs.
"""

import numpy as np

from glsnet_tf.inputs.views import block_chances
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_MODES = np.array([(u, v) for u in range(6) for v in range(6 - u)][1:]).T  # (2, 20): the lowest AC modes.
_LARGEST_VALUE, _SIZES = 8, 4


def features(view: Pixels) -> Floats:
    """For each of 20 modes: its values, and its size beside that of six neighbours. Blocks are weighted by the map."""
    weights = np.sqrt(block_chances(view)) + 1e-6
    blocks = (view[..., 1].astype(np.int16) - 128).reshape(len(weights), 8, -1, 8).transpose(1, 3, 0, 2)
    u, v = _MODES
    sizes = np.minimum(np.abs(blocks), _SIZES - 1)
    own = sizes[u, v]
    others = [sizes[u + 1, v], sizes[u, v + 1], sizes[u + 1, v + 1], sizes[v, u]]
    others += [np.roll(own, 1, axis) for axis in (1, 2)]

    def frequencies(bins: np.ndarray, count: int) -> np.ndarray:
        """`bins` is (histograms, block rows, block columns)."""
        numbered = bins + count * np.arange(len(bins))[:, None, None]
        shares = np.broadcast_to(weights / weights.sum(), bins.shape)
        return np.bincount(numbered.ravel(), shares.ravel(), count * len(bins)).reshape(-1, count)

    values = frequencies(blocks[u, v].clip(-_LARGEST_VALUE, _LARGEST_VALUE) + _LARGEST_VALUE, 2 * _LARGEST_VALUE + 1)
    beside = frequencies(np.concatenate([own * _SIZES + other for other in others]), _SIZES**2)
    return np.sqrt(np.concatenate([values.ravel(), values.sum(axis=0), beside.ravel()]), dtype=np.float32)
