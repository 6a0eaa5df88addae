"""Where an adaptive tool is likely to hide, whichever it is: in the parts that are busier than the rest of the image.

A network that sees only small crops cannot know that, so the lite detector is shown it as one more channel.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from glsnet_tf.fewshot.recipes import TILE
from pipelines.io.images import Pixels

_CURVE = np.array([1, -2, 1], np.float32) / np.float32(6**0.5)
_DIRECTIONS = ((_CURVE, np.abs(_CURVE)), (np.abs(_CURVE), _CURVE), (_CURVE, _CURVE))
_SPREAD = 2.0
_MEAN_SHARE = 0.08  # The map's mean, as a share of its range.
_BISECTIONS = 12


def tiles(pixels: Pixels) -> Iterator[tuple[slice, slice]]:
    """The fewest pieces of nearly one size that cover the image, none larger than `TILE`."""
    rows, columns = (np.linspace(0, side, -(-side // TILE) + 1).astype(int) for side in pixels.shape[:2])
    for row, column in np.ndindex(len(rows) - 1, len(columns) - 1):
        yield slice(*rows[row : row + 2]), slice(*columns[column : column + 2])


def with_texture(pixels: Pixels) -> Pixels:
    """The image with its map as a last channel. Each tile is mapped by itself."""
    result = np.empty((*pixels.shape[:2], pixels.shape[2] + 1), np.uint8)
    result[..., :-1] = pixels
    for tile in tiles(pixels):
        result[(*tile, -1)] = _map(pixels[(*tile, pixels.shape[2] // 2)])
    return result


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
