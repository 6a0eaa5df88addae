"""Bytes in symbols of several bits, at close to the least cost: one polar code for each bit, the highest bit first.

`weights` is (symbols, samples): how much the writer would like each sample to hold each symbol, with 0 for "never".
A layer's odds are sums of the weights that the layers before it have left open. A block holds `sizes[layer]` bytes in
each layer, one layer after the other.
"""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding import polar
from ganash_tf.coding.symbols import Symbols
from pipelines.arrays import Floats

Bytes = NDArray[np.uint8]  # (blocks, bytes)

_MARGIN = 0.35  # The share of its entropy that a layer gives up when all its bits are either free or forbidden.


class UnreachableError(Exception):
    """This layer's bytes can be had only by a forbidden change. It should be given fewer."""

    def __init__(self, layer: int) -> None:
        super().__init__(f"Layer {layer} is too full.")
        self.layer = layer


def read(symbols: Symbols, sizes: Sequence[int]) -> Bytes:
    """What blocks of symbols, shaped (blocks, length), hold."""
    planes = np.ascontiguousarray(polar.syndromes(symbols, 8 * max(sizes)))
    shifts = reversed(range(len(sizes)))
    return np.hstack(
        [np.packbits(planes[:, : 8 * size] & 2**shift, axis=1) for size, shift in zip(sizes, shifts, strict=True)]
    )


def choose(weights: Floats, content: Bytes, sizes: Sequence[int]) -> Symbols:
    """Likely symbols, shaped (blocks, length), that hold `content`. None of them has a weight of zero."""
    symbols = np.zeros(weights.shape[1], np.uint8)
    for layer, syndromes in enumerate(_syndromes(content, sizes)):
        zero, one = weights.reshape(2, -1, len(symbols))
        with np.errstate(divide="ignore"):
            log_odds = np.log(zero.sum(axis=0)) - np.log(one.sum(axis=0))
        bits = polar.likeliest(log_odds.reshape(len(content), -1), syndromes).ravel()
        if (np.isinf(log_odds) & (bits == (log_odds > 0))).any():
            raise UnreachableError(layer)
        # Multiplying is quicker than choosing by bits that the processor cannot foresee.
        chosen = bits.astype(np.float32)
        weights, symbols = one * chosen + zero * (1 - chosen), 2 * symbols + bits
    return symbols.reshape(len(content), -1)


def filled(content: Bytes, depth: int) -> Symbols:
    """The only symbols that hold `content` when every layer is full."""
    planes = _syndromes(content, [content.shape[1] // depth] * depth)
    return polar.words_of(functools.reduce(lambda higher, plane: higher + higher + plane, planes))


def shares(weights: Floats) -> NDArray[np.float64]:
    """The bits per sample that each layer should carry.

    That is the entropy H of its bit given the layers before, less a margin. A code of finite length falls short of H.
    Where the odds are soft, that costs a few more changes. Where each bit is either free or out of the question, it
    would force changes that are far too dear. There H / Z is near 1, with Z = 2·√(P(0)·P(1)) summed over the samples.
    """
    chances = weights.astype(np.float64) / weights.sum(axis=0)
    found = []
    while len(chances) > 1:
        zero, one = chances[0::2], chances[1::2]
        both = zero + one
        entropy = (_information(chances) - _information(both)) / weights.shape[1]
        overlap = 2 * np.sqrt(zero * one).sum() / weights.shape[1]
        found.append(max(entropy, 1e-9) * (1 - _MARGIN * (entropy / (overlap + 1e-12)) ** 8))
        chances = both
    return np.array(found[::-1])


def _information(chances: NDArray[np.float64]) -> float:
    return -float((chances * np.log2(chances + 1e-300)).sum())


def _syndromes(content: Bytes, sizes: Sequence[int]) -> list[polar.Bits]:
    return [np.unpackbits(part, axis=1) for part in np.split(content, np.cumsum(sizes)[:-1], axis=1)]
