"""Error correction from soft decisions: a polar code of any length and rate, with list decoding.

    coded = encode(bits, length)
    bits = decode(log_odds, count)      # ln(P(0) / P(1)) for each coded bit.

Errors must be spread evenly, so callers place the coded bits in a random order. Nothing here notices a wrong result:
callers authenticate it. See docs/format-correction.md.

The free bits are chosen for one rate. `polar` needs one order for all rates instead, which corrects fewer errors.
"""

import functools
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding import polar
from ganash_tf.coding.polar import Bits
from pipelines.arrays import Floats
from pipelines.parallel import map_on_all_cores

_Paths: TypeAlias = NDArray[np.intp]

_LONGEST_BLOCK = 2**17
_MOST_SEARCHED = 2**23  # Coded bits times paths, at once. It bounds the memory.
_LISTED_BITS = 6  # A part of the word with at most this many message bits is decoded by trying them all.
_DOUBTED_BITS = 3  # In a part with no fixed bits, only this many of the least sure are tried both ways.
_SUREST = np.float32(1 - 1e-7)


def encode(bits: Bits, length: int) -> Bits:
    """`length` coded bits for a flat array of bits."""
    blocks, size, share = _blocks(length, len(bits))
    free = _free_bits(size, share)
    transform = np.zeros((len(free), blocks), np.uint8)
    transform[free] = np.pad(bits, (0, blocks * share - len(bits))).reshape(blocks, share).T
    sent = polar.transform(transform).T[:, np.arange(-size, 0) % len(free)]
    return np.pad(sent.ravel(), (0, length - blocks * size))


def decode(log_odds: Floats, count: int, paths: int = 1) -> Bits:
    """The `count` bits that were most likely encoded. More `paths` mend more errors, and take longer."""
    odds, free = _by_block(log_odds, count)
    groups = np.array_split(odds, min(-(-odds.size * paths // _MOST_SEARCHED), len(odds)))
    return np.concatenate(map_on_all_cores(lambda group: next(_likeliest(group, free, paths)), groups))[:count]


def guesses(log_odds: Floats, count: int, paths: int = 64) -> Iterator[Bits]:
    """For a caller that can tell a right result: a quick guess, and then the likeliest of a wider search."""
    yield decode(log_odds, count)
    yield from (bits[:count] for bits in _likeliest(*_by_block(log_odds, count), paths))


def room(length: int) -> int:
    """The most bits that `length` coded bits hold, with no protection left."""
    blocks, size, _ = _blocks(length, 0)
    return blocks * size


def information(log_odds_of_truth: Floats) -> float:
    """The bits that a perfect code could carry, given the log-odds in favour of each true coded bit."""
    return log_odds_of_truth.size - float(_surprise(log_odds_of_truth / 2).sum() / np.log(2))


def _blocks(length: int, count: int) -> tuple[int, int, int]:
    """How many blocks there are, and the coded bits and message bits in each."""
    blocks = -(-length // _LONGEST_BLOCK)
    size, share = length // blocks, -(-count // blocks)
    if share > size:
        raise ValueError(f"{count} bits do not fit in {length} coded bits.")
    return blocks, size, share


@functools.lru_cache(16)
def _free_bits(size: int, count: int) -> NDArray[np.bool_]:
    """Which bits of a word's transform hold the message: those least often lost where coded bits are erased.

    The word's length is a power of two. Its last `size` bits are sent, over and over if it is shorter than that.
    """
    whole = 1 << (min(size, 6 * max(count, 1)) - 1).bit_length()
    rate = count / min(size, whole)
    lost = np.ones((1, whole))
    lost[0, -size:] = max(1 - 1.375 * rate, 0.75 * (1 - rate))
    while (half := lost.shape[1] // 2) >= 1:
        first, second = lost[:, :half], lost[:, half:]
        lost = np.stack([1 - (1 - first) * (1 - second), first * second], axis=1).reshape(-1, half)
    free = np.zeros(whole, bool)
    free[np.argsort(-lost.ravel(), kind="stable")[whole - count :]] = True
    return free


def _by_block(log_odds: Floats, count: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Half the log-odds of each word's bits, (blocks, 1, bits), summed over their repeats; and the free bits."""
    blocks, size, share = _blocks(len(log_odds), count)
    free = _free_bits(size, share)
    halves = np.pad(log_odds[: blocks * size].reshape(blocks, size) / 2, ((0, 0), (-size % len(free), 0)))
    return halves.reshape(blocks, 1, -1, len(free)).sum(axis=2, dtype=np.float32), free


def _likeliest(odds: Floats, free: NDArray[np.bool_], paths: int) -> Iterator[Bits]:
    """The free bits of all blocks in a row, for each path from the likeliest down."""
    search = _ListSearch(free, len(odds), paths)
    words, _ = search.through(odds, 0)
    for ranked in search.costs.argsort(axis=1).T:
        word = (words[np.arange(len(odds)), ranked] < 0).astype(np.uint8)
        yield polar.transform(np.ascontiguousarray(word.T))[free].T.ravel()


class _ListSearch:
    """Successive cancellation that keeps the likeliest few paths (Tal and Vardy, 2015).

    Arrays are (blocks, paths, bits). Odds are half log-odds, and words are signs: +1 for a 0, and -1 for a 1.
    """

    def __init__(self, free: NDArray[np.bool_], blocks: int, paths: int) -> None:
        self._free, self._paths, self._rows = free, paths, np.arange(blocks)[:, None]
        self._free_before = np.concatenate([[0], free.cumsum()]).data
        self.costs: Floats = np.zeros((blocks, 1))  # Of each path: -ln P.

    def through(self, odds: Floats, start: int) -> tuple[Floats, _Paths]:
        """The surviving words whose transforms are the bits from `start` on, and the path that each continues."""
        size = odds.shape[2]
        free = self._free_before[start + size] - self._free_before[start]
        if free <= _LISTED_BITS:
            words = _all_words(self._free[start : start + size].tobytes())
            parents, choices = self._keep(odds, (np.abs(odds).sum(axis=2, keepdims=True) - odds @ words.T))
            return words[choices], parents
        if free == size:
            doubted = np.abs(odds).argpartition(_DOUBTED_BITS, axis=2)[..., :_DOUBTED_BITS]
            flips = _all_words(bytes([0, 1, 1, 1]))[:, :_DOUBTED_BITS]
            parents, choices = self._keep(odds, np.abs(np.take_along_axis(odds, doubted, 2)) @ (1 - flips).T)
            words = np.copysign(np.float32(1), odds[self._rows, parents])
            places = self._rows[..., None], np.arange(parents.shape[1])[:, None], doubted[self._rows, parents]
            words[places] *= flips[choices]
            return words, parents
        # For a word (a, b), the first half of the transform is that of a ⊕ b, and the second half is that of b.
        half, sureness = size // 2, np.tanh(odds)
        first, parents = self.through(np.arctanh(_SUREST * sureness[..., :half] * sureness[..., half:]), start)
        odds = odds[self._rows, parents]
        second, later = self.through(odds[..., half:] + first * odds[..., :half], start + half)
        return np.concatenate([first[self._rows, later] * second, second], axis=2), parents[self._rows, later]

    def _keep(self, odds: Floats, extra: Floats) -> tuple[_Paths, _Paths]:
        """The best (path, choice) pairs. `extra` is (blocks, paths, choices): costs beyond following the odds."""
        if self._paths > 1:
            extra = extra + (self.costs + _surprise(np.abs(odds)).sum(axis=2))[..., None]
        costs = extra.reshape(len(extra), -1)
        best = costs.argpartition(min(self._paths, costs.shape[1]) - 1, axis=1)[:, : self._paths]
        self.costs = costs[self._rows, best]
        return np.divmod(best, extra.shape[2])


@functools.lru_cache(1024)
def _all_words(free: bytes) -> Floats:
    """(2^k, bits), as signs: every word whose transform is zero apart from the k bits that are flagged."""
    places = np.flatnonzero(np.frombuffer(free, bool))
    transforms = np.zeros((len(free), 2 ** len(places)), np.uint8)
    transforms[places] = np.arange(2 ** len(places)) >> np.arange(len(places))[:, None] & 1
    return 1 - 2 * polar.transform(transforms).T.astype(np.float32)


def _surprise(half_log_odds: Floats) -> Floats:
    """-ln P of the outcome that these odds are for."""
    size = np.abs(half_log_odds)
    return np.log1p(np.exp(-2 * size)) + size - half_log_odds
