"""The map that `srnet-lite` runs of format version 1 were trained with: the parts that are busier than the rest."""

import cv2
import numpy as np

from pipelines.io.images import Pixels

_CURVE = np.array([1, -2, 1], np.float32) / np.float32(6**0.5)
_DIRECTIONS = ((_CURVE, np.abs(_CURVE)), (np.abs(_CURVE), _CURVE), (_CURVE, _CURVE))
_SPREAD = 2.0
_MEAN_SHARE = 0.08  # The map's mean, as a share of its range.
_BISECTIONS = 12


def with_texture(tile: Pixels) -> Pixels:
    """The tile with its map as a last channel."""
    return np.dstack([tile, _map(tile[..., tile.shape[2] // 2])])


def _map(plane: Pixels) -> Pixels:
    values = plane.astype(np.float32)
    calm = sum(1 / (np.abs(cv2.sepFilter2D(values, -1, *taps)) + 1) for taps in _DIRECTIONS)
    calm = cv2.GaussianBlur(np.asarray(calm), (0, 0), _SPREAD)
    survey, low, high = np.ascontiguousarray(calm[::4, ::4]), 0.0, 40.0
    for _ in range(_BISECTIONS):
        sharpness = (low + high) / 2
        low, high = (sharpness, high) if _share(survey, sharpness).mean() > _MEAN_SHARE else (low, sharpness)
    return cv2.convertScaleAbs(_share(calm, sharpness), alpha=255).astype(np.uint8)


def _share(calm: np.ndarray, sharpness: float) -> np.ndarray:
    return 2 / (2 + np.exp(np.minimum(sharpness * calm, 30)))
