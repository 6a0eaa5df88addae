"""How many bytes a JPEG takes without looking wrong, and without being easy to detect. Negative means none."""

import math

import numpy as np

from ganash_tf.carriers.jpeg import blocks
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.carriers.jpeg.medium import Coefficients
from ganash_tf.carriers.layered import leads
from pipelines.io import dct
from pipelines.io.jpeg import Jpeg

_OVERHEAD = leads.overhead(Coefficients.depth)
_BITS_PER_NONZERO = 0.8
_BITS_PER_FINE_STEP = 0.3
_FINE_STEP = 8  # A change by such a step moves a block's pixels by about one level.
_DISCREET_FACTOR, _MOST_DISCREET_RATE = 25, 0.3
_LEAST_MEAN_SQUARED_STEP = 4  # Between those of qualities 98 and 99.
_LEAST_NONZERO_SHARE = 0.02  # Below it the header, whose samples are fixed, spills into flat areas.
_BUSY = 12  # The sum of a block's AC sizes, from which it hardly ever recurs by chance.
_MOST_REPEATED = 0.15
_SURVEYED_BLOCKS = 2**16


def room(image: Jpeg) -> int:
    """The most bytes that leave no visible trace. Texture masks changes; in a plain image only fine steps are unseen.

    Either way the rate is under half of what the layout holds, so the payload always fits.
    """
    ac = _carrying_ac(image)
    fineness = np.minimum(_FINE_STEP / image.luma.table.ravel()[MODES], 1) ** 2
    return _payload(max(_BITS_PER_NONZERO * np.count_nonzero(ac), _BITS_PER_FINE_STEP * len(ac) * fineness.sum()))


def discreet_room(image: Jpeg) -> int:
    """The most bytes that are hard to detect: a multiple of √(non-zero coefficients), as measured in docs/jpeg.md.

    With the finest tables, a clean JPEG's pixels lie close to whole numbers, and any change shows by spoiling that.
    """
    ac = _carrying_ac(image)
    if np.square(image.luma.table, dtype=float).mean() < _LEAST_MEAN_SQUARED_STEP or _is_drawn(ac):
        return -1
    if (nonzero := np.count_nonzero(ac)) < _LEAST_NONZERO_SHARE * ac.size:
        return -1
    return _payload(min(_DISCREET_FACTOR * math.sqrt(nonzero), _MOST_DISCREET_RATE * nonzero))


def _payload(bits: float) -> int:
    return int(bits) // 8 - _OVERHEAD


def _carrying_ac(image: Jpeg) -> dct.Coefficients:
    """(whole blocks, 27)"""
    return blocks.from_plane(image.luma.coefficients, *blocks.whole_blocks(image), MODES[1:])


def _is_drawn(ac: dct.Coefficients) -> bool:
    """Screenshots and drawings repeat busy blocks exactly, so a changed one stands out. Photos do not."""
    few = ac[:: len(ac) // _SURVEYED_BLOCKS + 1]
    busy = few[np.abs(few).sum(axis=1) >= _BUSY]
    hashes = np.sort(busy @ np.cumprod(np.full(ac.shape[1], 1_000_003)))
    return bool(np.count_nonzero(hashes[1:] == hashes[:-1]) > _MOST_REPEATED * len(busy))
