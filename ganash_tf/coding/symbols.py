"""Bytes to symbols of `depth` bits and back, most significant bit first."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Symbols: TypeAlias = NDArray[np.uint8]


def symbol_count(size: int, depth: int) -> int:
    return -(-8 * size // depth)


def from_bytes(content: bytes, depth: int) -> Symbols:
    """The last symbol is filled up with zero bits."""
    return _regroup(np.frombuffer(content, np.uint8), 8, depth)[: symbol_count(len(content), depth)]


def to_bytes(symbols: Symbols, depth: int) -> bytes:
    """Bits past the last whole byte are dropped."""
    return _regroup(symbols, depth, 8)[: len(symbols) * depth // 8].tobytes()


def _regroup(values: Symbols, old_bits: int, new_bits: int) -> Symbols:
    # Through words that hold a whole number of both, which takes far less memory than unpacking every bit.
    word_bits = math.lcm(old_bits, new_bits)
    columns = np.pad(values, (0, -len(values) % (word_bits // old_bits))).reshape(-1, word_bits // old_bits).T
    words = np.zeros(columns.shape[1], np.min_scalar_type(2**word_bits - 1))
    for column in columns:
        words = (words << old_bits) | column
    shifts = range(word_bits - new_bits, -1, -new_bits)
    return np.stack([((words >> shift) & (2**new_bits - 1)).astype(np.uint8) for shift in shifts], axis=1).ravel()
