"""How many bits a cover takes: without looking wrong, and without being easy to detect."""

import math

import numpy as np

from ganash_tf.carriers.jpeg import blocks
from ganash_tf.carriers.jpeg.blocks import MODES
from pipelines.io.jpeg import Jpeg

_BITS_PER_NONZERO = 0.8
_BITS_PER_FINE_STEP = 0.2
_FINE_STEP = 8  # A change by such a step moves a block's pixels by about one level.
_DISCREET_FACTOR = 25


def _nonzero(image: Jpeg) -> tuple[int, int]:
    """The number of whole blocks, and of their non-zero AC coefficients in the modes that can carry a message."""
    values = blocks.carrying(image.luma.coefficients[blocks.whole_area(image)])
    return len(values), int(np.count_nonzero(values[:, 1:]))


def unseen_bits(image: Jpeg) -> int:
    """Texture masks changes. Without it, only those by fine steps cannot be seen."""
    block_count, nonzero = _nonzero(image)
    fineness = np.minimum(_FINE_STEP / image.luma.table.ravel()[MODES], 1) ** 2
    return int(max(_BITS_PER_NONZERO * nonzero, _BITS_PER_FINE_STEP * block_count * fineness.sum()))


def discreet_bits(image: Jpeg) -> int:
    """By the square-root law, with the factor measured in docs/jpeg.md."""
    return int(_DISCREET_FACTOR * math.sqrt(_nonzero(image)[1]))
