"""What gives away tools that overwrite the lowest bit, to which other features are blind.

A flipped sample tends to lie above its prediction if it is odd, and below it if it is even.
"""

import cv2
import numpy as np

from glsnet_tf.inputs.views import likeliest_places
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_SURPRISE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 4
_LEVELS, _BANDS = 9, 6


def features(view: Pixels) -> Floats:
    """Frequencies of residual × parity, in half grey levels up to ±2, for six bands of local noise."""
    samples = np.ascontiguousarray(view[..., :-1])
    channels = samples.shape[2]
    residuals = [cv2.filter2D(samples, cv2.CV_32F, _SURPRISE)]
    if channels == 3:  # The other channels predict much of what is left.
        residuals.append(cv2.transform(residuals[0], 1.5 * np.eye(3) - 0.5))
    places, weights = likeliest_places(view, border=0)

    def picked(planes: np.ndarray) -> np.ndarray:
        return planes.reshape(-1, channels).take(places, axis=0).ravel()

    signs, shares = 2 * (picked(samples) & 1).astype(np.float32) - 1, weights.repeat(channels) / channels
    found = []
    for residual in residuals:
        band = np.log2(4 * picked(cv2.blur(np.abs(residual), (5, 5))) + 1).astype(np.int32).clip(0, _BANDS - 1)
        level = np.rint(2 * signs * picked(residual)).clip(-4, 4).astype(np.int32) + 4
        roots = np.sqrt(np.bincount(band * _LEVELS + level, shares, _BANDS * _LEVELS).reshape(_BANDS, _LEVELS))
        # Only the lopsided part tells: a cover's counts are the same on both sides.
        found.append((roots[:, 5:] - roots[:, 3::-1]).ravel())
    return 4 * np.concatenate(found, dtype=np.float32)  # These few must not drown among thousands.
