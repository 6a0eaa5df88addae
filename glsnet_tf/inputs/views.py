"""What a detector is shown of an image: uint8 planes, of which the last maps where the tool is likely to hide.

Pixels give (channels…, map). A JPEG gives (decompressed luma, coefficients + 128, map).
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from glsnet_tf.inputs.samples import Integers, Samples
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

TILE = 256  # A detector takes an image in tiles of at most this side.
GENERATOR_GRID = 16  # The sides of what a generator takes are multiples of this.
_LARGEST_SHOWN = 126
_LIKELIEST_SHARE = 0.28


def view(image: Samples, chances: Floats) -> Pixels:
    """The map is 255·√chance, with the mean chance of a change over the channels.

    `chances` must come from this very image, as in use: the cover's map beside the stego would give the changes away.
    """
    mean = chances[..., 0] if chances.shape[2] == 1 else cv2.transform(chances, np.full((1, 3), 1 / 3))
    planes = [image.pixels(), cv2.convertScaleAbs(np.sqrt(mean), alpha=255)]
    if image.is_jpeg:
        planes.insert(1, signed_bytes(image.values))
    return np.dstack(planes)


def signed_bytes(coefficients: Integers) -> Pixels:
    """Coefficients + 128. Large ones are capped in a way that keeps their lowest bit."""
    return (((coefficients & ~1).clip(-_LARGEST_SHOWN, _LARGEST_SHOWN) | coefficients & 1) + 128).astype(np.uint8)


def generator_view(image: Samples) -> Pixels:
    """What a generator's network is shown: the pixels, or a JPEG's coefficients + 128 beside their steps."""
    if not image.is_jpeg:
        return image.pixels()
    steps = np.tile(image.quantisation.clip(1, 255).astype(np.uint8), np.floor_divide(image.values.shape[:2], 8))
    return np.dstack([signed_bytes(image.values), steps])


def chances_in(shown: Pixels) -> Floats:
    """(height, width): the chances that a view's map stands for."""
    return np.square(shown[..., -1] / np.float32(255))


def block_chances(shown: Pixels) -> Floats:
    """Their mean in each 8×8 block."""
    return np.asarray(cv2.resize(chances_in(shown), None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA), np.float32)


def likeliest_places(shown: Pixels, border: int) -> tuple[NDArray[np.intp], Floats]:
    """The flat indices of the likeliest 28% of a view's pixels, with weights by chance that sum to one.

    Where many are equally likely, they all count. The others would add little but time.
    """
    levels = cv2.blur(np.ascontiguousarray(shown[..., -1]), (3, 3))
    few = levels[::4, ::4].ravel()
    least = np.partition(few, rank := int(len(few) * (1 - _LIKELIEST_SHARE)))[rank]
    chosen = np.zeros(levels.shape, bool)
    inside = np.s_[border : len(levels) - border, border : levels.shape[1] - border]
    chosen[inside] = levels[inside] >= max(least, 1)
    places = np.flatnonzero(chosen)
    weights = np.square(levels.ravel()[places], dtype=np.float32)
    return places, weights / max(weights.sum(), 1)
