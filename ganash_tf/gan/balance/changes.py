"""The changes that the encoder weighs, and the hand-made costs that it starts from. No Keras is needed here.

A pixel with the cost c takes the change d with a chance in proportion to

    exp(balance(d) - λ · c · factor · size(d)),

where the encoder gives `balance` and `factor`, and λ is what makes the chances carry the message.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.io.images import Pixels, luma_of

# The (row, column) at which each 2×2 lattice of pixels starts. They change in turn, each seeing those before it.
LATTICES = (0, 0), (1, 1), (0, 1), (1, 0)

# Moving all three channels is a change of brightness, which a photo hides nearly as well as a change to one.
_FURTHER_CHANNEL = 0.15


def steps(channels: int, reach: int = 1) -> NDArray[np.int16]:
    """(changes, channels): every way to move each channel by up to `reach`. No change is in the middle."""
    return np.array(list(itertools.product(range(-reach, reach + 1), repeat=channels)), np.int16)


def sizes(channels: int) -> Floats:
    """size(d) for each of `steps(channels)`."""
    moved = np.count_nonzero(steps(channels), axis=1)
    return np.where(moved, 1 + _FURTHER_CHANNEL * (moved - 1), 0).astype(np.float32)


def costs(pixels: Pixels) -> Floats:
    """(height, width): HILL's costs of the brightness."""
    from pipelines.costs import hill  # A reader need not load OpenCV.

    return hill.costs(luma_of(pixels))
