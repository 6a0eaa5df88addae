"""Huffman tables: as files store them, as the coding loops need them, and the best one for given symbols."""

import functools
import heapq
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.io.jpeg.image import HuffmanTables
from pipelines.io.jpeg.markers import DHT, Segment, segments

SLOTS, FIRST_AC_SLOT = 8, 4
_LONGEST = 16


def parse(body: bytes) -> HuffmanTables:
    """The tables in a DHT segment."""
    tables, start = {}, 0
    while start < len(body):
        kind, number = divmod(body[start], 16)
        counts = body[start + 1 : start + 1 + _LONGEST]
        end = start + 1 + _LONGEST + sum(counts)
        code_space = sum(count << (_LONGEST - length) for length, count in enumerate(counts, 1))
        if kind > 1 or number > 3 or end > len(body) or code_space > 2**_LONGEST:
            raise ValueError("a Huffman table is invalid")
        tables[kind * FIRST_AC_SLOT + number], start = body[start + 1 : end], end
    return tables


def to_segment(tables: HuffmanTables) -> Segment:
    names = (bytes([slot // FIRST_AC_SLOT * 16 + slot % FIRST_AC_SLOT]) for slot in tables)
    return Segment(DHT, b"".join(name + table for name, table in zip(names, tables.values(), strict=True)))


@functools.cache
def standard_tables() -> HuffmanTables:
    """The standard's example tables, which libjpeg writes by default and video frames take for granted."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG")
    return parse(b"".join(segment.body for segment in segments(file.getvalue()) if segment.marker == DHT))


def _symbols_and_lengths(table: bytes) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    numbers = np.frombuffer(table, np.uint8)
    return numbers[_LONGEST:], np.arange(1, _LONGEST + 1).repeat(numbers[:_LONGEST])


@functools.lru_cache(maxsize=4)
def decoding_lookup(tables: tuple[tuple[int, bytes], ...]) -> NDArray[np.uint16]:
    """At [slot << 16 | the next 16 bits]: the code's length << 8 | its symbol, or 0 where no code fits."""
    lookup = np.zeros((SLOTS, 2**_LONGEST), np.uint16)
    for slot, table in tables:
        symbols, lengths = _symbols_and_lengths(table)
        entries = (lengths << 8 | symbols).astype(np.uint16).repeat(1 << (_LONGEST - lengths))
        lookup[slot, : len(entries)] = entries
    return lookup.ravel()


def encoding_lookup(tables: HuffmanTables) -> NDArray[np.int64]:
    """At [slot, symbol]: the code << 8 | its length, or 0 for a symbol that has no code."""
    lookup = np.zeros((SLOTS, 256), np.int64)
    for slot, table in tables.items():
        symbols, lengths = _symbols_and_lengths(table)
        shares = 1 << (_LONGEST - lengths)
        lookup[slot, symbols] = (shares.cumsum() - shares) // shares << 8 | lengths
    return lookup


def optimal_table(counts: NDArray[np.int64]) -> bytes:
    """The table for symbols with these counts, by annex K.2 of the standard, as libjpeg's `optimize` makes it."""
    used = {symbol: count for symbol, count in enumerate(counts.tolist()) if count}
    # A made-up symbol takes the code of all ones, which is forbidden. Among equals, the highest symbol goes first.
    trees = [(count, -symbol, [symbol]) for symbol, count in (used | {256: 1}).items()]
    heapq.heapify(trees)
    depths = np.zeros(257, int)
    while len(trees) > 1:
        rarest, other = heapq.heappop(trees), heapq.heappop(trees)
        leaves = rarest[2] + other[2]
        depths[leaves] += 1
        heapq.heappush(trees, (rarest[0] + other[0], rarest[1], leaves))

    per_length = np.bincount(depths[depths > 0], minlength=_LONGEST + 1)
    for length in range(len(per_length) - 1, _LONGEST, -1):
        while per_length[length]:
            # Of two codes that are too long, one takes their prefix, and the other shares a shorter code's place.
            shorter = np.flatnonzero(per_length[: length - 1])[-1]
            np.add.at(per_length, [length, length - 1, shorter + 1, shorter], [-2, 1, 2, -1])
    per_length[np.flatnonzero(per_length)[-1]] -= 1
    return bytes(per_length[1 : _LONGEST + 1].tolist() + sorted(used, key=lambda symbol: depths[symbol]))
