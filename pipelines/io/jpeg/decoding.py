"""From a scan's bytes to coefficients: annexes F.2 and G.2 of the standard."""

import re
from typing import Any

import numpy as np

from pipelines import compiling
from pipelines.io.dct import Coefficients
from pipelines.io.jpeg import huffman
from pipelines.io.jpeg.grid import Grid
from pipelines.io.jpeg.image import LARGEST_DC, Scan
from pipelines.io.jpeg.markers import RST0

_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
# 64 codes of 16 bits, each with 15 plain bits. The end is checked after each block, so this much padding is enough.
_MOST_BYTES_PER_BLOCK = 256
_DONE, _CUT_SHORT, _INVALID = range(3)


def decode(scan: Scan, coded: bytes, grid: Grid, flat: Coefficients) -> None:
    """Add what the scan holds to `flat`, and count its symbols. Raises EOFError or ValueError for a damaged one."""
    starts, members, steps = grid.visits(scan)
    interval = scan.restart_interval or len(starts)
    count = -(-len(starts) // interval)
    parts = _RESTART.split(coded, count)
    pieces = [piece.rstrip(b"\xff").replace(b"\xff\x00", b"\xff") for piece in parts[: 2 * count : 2]]
    if any(marker[0] != RST0 + number % 8 for number, marker in enumerate(parts[1 : 2 * count - 1 : 2])):
        raise ValueError("its restart markers are out of order")
    if len(pieces) < count:
        raise EOFError
    ends = 8 * np.cumsum([len(piece) for piece in pieces])
    # Overlapping words of 32 bits, one at every 16th bit, so that any 16 bits in a row lie within one word.
    stream = b"".join([*pieces, bytes(_MOST_BYTES_PER_BLOCK + 8)])
    words = np.ndarray(len(stream) // 2 - 1, ">u4", stream, strides=2).astype(np.uint32)
    lookup = huffman.decoding_lookup(tuple(scan.tables.items()))

    outcome = compiling.run(
        _decode_blocks,
        *(words, ends, lookup, starts, members, steps, flat, scan.counts, np.zeros(3, np.int64)),
        *(interval, scan.modes.start, scan.modes.stop, scan.low_bit, scan.refines, scan.progressive),
        seconds=1e-6 * (len(coded) + starts.size * (4 if scan.refines else 1)),
    )
    if outcome == _CUT_SHORT:
        raise EOFError
    if outcome == _INVALID:
        raise ValueError("its coded blocks are invalid")


def _decode_blocks(
    words: Any, ends: Any, lookup: Any, starts: Any, members: Any, steps: Any, flat: Any, counts: Any, previous_dc: Any,
    interval: int, first: int, stop: int, low_bit: int, refines: bool, progressive: bool,
) -> int:  # fmt: skip
    """A symbol is 16·zeros + size: pass that many zero coefficients, then read one of `size` bits.

    Size 0 means 16 zeros if zeros is 15. Otherwise it ends this block and, in a progressive scan, some after it.
    """

    def bits(position: int, count: int) -> int:
        return words[position >> 4] >> (32 - count - (position & 15)) & ((1 << count) - 1)

    def signed(position: int, size: int) -> int:
        value = bits(position, size)
        return value if 2 * value >= 1 << size else value + 1 - (1 << size)

    position, end, ended_blocks = 0, 0, 0
    for unit in range(starts.shape[0]):
        if unit % interval == 0:
            position, end, ended_blocks = end, ends[unit // interval], 0
            previous_dc[0] = previous_dc[1] = previous_dc[2] = 0
        for member in range(starts.shape[1]):
            block, mode, valid = starts[unit, member], max(first, 1), True

            if first == 0 and refines:
                flat[block] |= bits(position, 1) << low_bit
                position += 1
            elif first == 0:
                component, slot = members[member, 0], members[member, 1]
                entry = lookup[slot << 16 | bits(position, 16)]
                size = entry & 15
                counts[slot, size] += 1
                previous_dc[component] += signed(position + (entry >> 8), size)
                position += (entry >> 8) + size
                valid = entry > 0 and entry & 255 < 12 and abs(previous_dc[component] << low_bit) <= LARGEST_DC
                if valid:
                    flat[block] = previous_dc[component] << low_bit

            slot = members[member, 2]
            while valid and mode < stop:
                zeros, value = 64, 0
                if ended_blocks == 0:
                    entry = lookup[slot << 16 | bits(position, 16)]
                    counts[slot, entry & 255] += 1
                    position += entry >> 8
                    zeros, size = entry >> 4 & 15, entry & 15
                    if size:
                        value = signed(position, size) << low_bit
                        position += size
                        valid = size + low_bit <= 10 and (size == 1 or not refines)
                    elif zeros < 15:
                        valid = entry > 0 and (progressive or zeros == 0)
                        ended_blocks = (1 << zeros) + bits(position, zeros)
                        position += zeros
                        zeros = 64
                if refines:
                    # Coefficients that are not zero already are not counted. Each one passed gets another bit.
                    while mode < stop:
                        place = block + steps[member, mode]
                        if flat[place]:
                            flat[place] += (bits(position, 1) if flat[place] > 0 else -bits(position, 1)) << low_bit
                            position += 1
                        elif zeros == 0:
                            break
                        else:
                            zeros -= 1
                        mode += 1
                else:
                    mode += zeros
                if value:
                    valid = valid and mode < stop
                    if valid:
                        flat[block + steps[member, mode]] = value
                mode += 1
            ended_blocks = max(ended_blocks - 1, 0)

            if position > end:
                return _CUT_SHORT
            if not valid:
                return _INVALID
    return _DONE
