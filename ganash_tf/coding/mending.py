"""Finding one changed sample from a 32-bit check. A sample is in many bits of a syndrome, so parity bytes would not do.

The check of some bytes is the XOR of a fixed pseudo-random number for each of their set bits. It is linear, as the
syndromes are. So a change to a sample alters the check by an amount that depends only on the sample's place.
"""

import functools
import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding import layers, polar
from ganash_tf.coding.layers import Bytes


def check(content: Bytes) -> int:
    """The XOR of the checks of all blocks."""
    bits = np.unpackbits(np.bitwise_xor.reduce(content))
    return int(np.bitwise_xor.reduce(_numbers(len(bits)) * bits))


def suspects(surplus: int, length: int, sizes: Sequence[int], unchecked: int = 0) -> Iterator[NDArray[np.uint8]]:
    """For each one-sample change that would alter the check by `surplus`: the XOR that undoes it in the block.

    The block's first `unchecked` bytes count as zeros in the check.
    """
    numbers = _numbers(8 * sum(sizes)).copy()
    numbers[: 8 * unchecked] = 0
    effects = [polar.effects(part, length) for part in np.split(numbers, 8 * np.cumsum(sizes)[:-1])]
    for change in range(1, 2 ** len(sizes)):
        changed = (effect for bit, effect in enumerate(reversed(effects)) if change >> bit & 1)
        for place in np.flatnonzero(functools.reduce(np.bitwise_xor, changed) == surplus):
            alone = np.zeros((1, length), np.uint8)
            alone[0, place] = change
            yield layers.read(alone, sizes)[0]


@functools.lru_cache(maxsize=4)
def _numbers(count: int) -> NDArray[np.uint32]:
    return np.frombuffer(hashlib.shake_256(b"stego ganash check").digest(4 * count), ">u4").astype(np.uint32)
