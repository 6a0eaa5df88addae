"""Polar codes (Arikan, 2009), for hiding at the least cost and for correcting errors. See docs/format-layered.md.

A word y of N = 2^k bits has the transform u = y·F^⊗k: bit i of u is the XOR of every y[j] whose index j has all the set
bits of i. The word's *syndrome* is the first bits of u, in order of how little each can be foretold from y's odds.

    message = syndromes(words, count)        # The reader needs no odds.
    words = likeliest(log_odds, message)     # The writer's cheapest words that give this message.

Arrays are (blocks, bits), and all blocks are worked on at once. A shorter word is filled up with zeros.
"""

import functools
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pipelines.arrays import Floats

Bits: TypeAlias = NDArray[np.uint8]
_Odds: TypeAlias = NDArray[np.float64]  # Of 1 against 0, shaped (bits, blocks).
_Flags: TypeAlias = NDArray[np.bool_]
_Planes = TypeVar("_Planes", Bits, NDArray[np.uint32])

LONGEST = 2**16

_ONE = 2**26  # The fixed-point unit of the erasure rates that order a transform's bits.
_UNUSED, _FIXED, _FREE = range(3)  # What a bit of the transform is to the writer.
_LONGEST_LISTED, _MOST_LISTED = 128, 2**16  # In bits: of one word, and of all that are tried at once.
_SUREST = 300.0  # In nats. The product of two such odds still fits in float64.
_MOST_ODDS = np.exp(_SUREST)


def syndromes(words: Bits, count: int) -> Bits:
    """The first `count` bits of each word's transform. Each bit plane of `words` is transformed on its own."""
    places, order = _layout(words.shape[1])
    return transform(_spread(words, places, words.shape[1])).take(order[:count], axis=0).T


def words_of(bits: Bits) -> Bits:
    """The words whose whole transforms these are: the inverse of `syndromes` at full length."""
    places, order = _layout(bits.shape[1])
    return transform(_spread(bits, order, bits.shape[1])).take(places, axis=0).T


def effects(numbers: NDArray[np.uint32], length: int) -> NDArray[np.uint32]:
    """Given a number for each bit of a syndrome: for each bit of the word, the XOR of the numbers that it touches."""
    places, order = _layout(length)
    # Turning the indices round makes "has all the set bits of" into "has only set bits of".
    turned: NDArray[np.uint32] = _spread(numbers[None], order[: len(numbers)], length)[::-1].copy()
    return transform(turned)[::-1, 0].take(places)


def likeliest(log_odds: Floats, syndromes: Bits) -> Bits:
    """Likely words with these syndromes, by successive cancellation. `log_odds` is ln(P(0) / P(1)) for each bit."""
    length, count = log_odds.shape[1], syndromes.shape[1]
    places, order = _layout(length)
    # With one such word taken away, what is left to find has a syndrome of zeros.
    offset = transform(_spread(syndromes, order[:count], length))
    signs = 2 * offset.take(places, axis=0).astype(np.float32) - 1
    signs *= log_odds.clip(-_SUREST, _SUREST).T
    odds = _spread(np.exp(signs, dtype=np.float64).T, places, length)
    kinds = np.full(len(offset), _UNUSED, np.uint8)
    kinds[order[:count]], kinds[order[count:]] = _FIXED, _FREE
    found = np.zeros(offset.shape, bool)
    with np.errstate(all="ignore"):
        _cancel(odds, found, kinds.tobytes())
    return (offset ^ found).take(places, axis=0).T


def _cancel(odds: _Odds, word: _Flags, kinds: bytes) -> None:
    """Fill in the zeroed `word`. `kinds` says which bits of its transform are free; the others are zero.

    For a word (a, b), the first half of the transform is that of a ⊕ b, and the second half is that of b.
    """
    size, free = len(kinds), kinds.count(_FREE)
    if kinds.find(_FIXED, 1) < 0:
        np.greater(odds, 1, out=word)
        if kinds[0] == _FIXED:  # That is the parity, and the least sure bit mends it.
            word[np.abs(np.log(odds)).argmin(axis=0), np.arange(odds.shape[1])] ^= np.logical_xor.reduce(word)
    elif size <= _LONGEST_LISTED and (size << free) * odds.shape[1] <= _MOST_LISTED:
        words, numbers = _all_words(kinds)
        word[...] = words.take((np.log(odds + 1 / _MOST_ODDS).T.astype(np.float32) @ numbers).argmax(axis=1), axis=1)
    elif free:
        half = size // 2
        a, b, first, second = odds[:half], odds[half:], word[:half], word[half:]
        both = a * b
        if _FREE in kinds[:half]:
            _cancel((a + b) / (both + 1), first, kinds[:half])
            both = _either(first, b / a, both)
        _cancel(np.fmin(both, _MOST_ODDS), second, kinds[half:])
        first ^= second


def _either(flags: _Flags, chosen: _Odds, other: _Odds) -> _Odds:
    """`np.where`, without its branches, which the processor cannot foresee. It overwrites `chosen`."""
    if flags.size < 512:
        return np.where(flags, chosen, other)
    bits, other_bits = chosen.view(np.int64), other.view(np.int64)
    bits ^= other_bits
    bits *= flags
    bits ^= other_bits
    return chosen


@functools.lru_cache(maxsize=1024)
def _all_words(kinds: bytes) -> tuple[_Flags, Floats]:
    """(bits, words), as flags and as numbers. Trying each of a few words is quicker than recursing, and exact."""
    free = np.flatnonzero(np.frombuffer(kinds, np.uint8) == _FREE)
    choices = np.arange(2 ** len(free))[:, None] >> np.arange(len(free)) & 1
    words = transform(_spread(choices.astype(np.uint8), free, len(kinds)))
    return words.view(bool), words.astype(np.float32)


@functools.lru_cache(maxsize=16)
def _layout(length: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The indices that a word of this length uses: rising, and in the syndrome's order.

    The others are those whose bits, read backwards, make `length` or more. They are zero in a word and its transform.
    """
    if not 0 < length <= LONGEST:
        raise ValueError(f"A polar block has 1 to {LONGEST} bits, not {length}.")
    # For each index, the erasure rate at which its bit would be lost half the time. One at a lower rate is less sure.
    levels = (length - 1).bit_length()
    backwards, rates = np.zeros(1, np.int64), np.array([_ONE // 2])
    for level in reversed(range(levels)):
        partners = backwards + 2**level
        worse = np.where(partners < length, _ONE - _root(_ONE - rates), rates)
        backwards, rates = np.concatenate([backwards, partners]), np.concatenate([worse, _root(rates)])
    places = np.flatnonzero(backwards < length)
    return places, np.sort(rates[places] * LONGEST + places) % LONGEST


def _root(rates: NDArray[np.int64]) -> NDArray[np.int64]:
    """⌊√(rate · 2²⁶)⌋. Float64 gives exactly that for numbers up to 2⁵²."""
    return np.sqrt(rates * _ONE).astype(np.int64)


def _rows(array: NDArray[Any]) -> NDArray[np.void]:
    """A view with each run along the last axis as one item, which NumPy moves several times faster."""
    return array.view((np.void, array.shape[-1] * array.itemsize))[..., 0]


def _spread(bits: NDArray[Any], indices: NDArray[np.intp], length: int) -> NDArray[Any]:
    """(N, blocks), with these bits at these indices and zeros elsewhere."""
    whole = np.zeros((1 << (length - 1).bit_length(), len(bits)), bits.dtype)
    _rows(whole).put(indices, _rows(np.ascontiguousarray(bits.T)))
    return whole


def transform(words: _Planes) -> _Planes:
    """Of (N, blocks). It is its own inverse. Done down a square and then across it, as short runs are slow."""
    size, blocks = words.shape
    square = words.reshape(1 << size.bit_length() // 2, -1, blocks)
    for _ in range(2):
        for level in range(len(square).bit_length() - 1):
            halves = square.reshape(2**level, 2, -1)
            halves[:, 0] ^= halves[:, 1]
        square = np.ascontiguousarray(_rows(square).T)[..., None].view(words.dtype)
    return cast(_Planes, square.reshape(size, blocks))
