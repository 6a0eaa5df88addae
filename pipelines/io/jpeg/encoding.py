"""From coefficients to a scan's bytes: annexes F.1 and G.1 of the standard, with libjpeg's choices where it has any.

Blocks first become tokens, so that the Huffman tables can be chosen from the symbols' counts. A token is
(256·slot + symbol) << 20 | size << 16 | the `size` plain bits that follow the symbol's code.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines import compiling
from pipelines.errors import StegoError
from pipelines.io.dct import Coefficients
from pipelines.io.jpeg import huffman
from pipelines.io.jpeg.grid import Grid
from pipelines.io.jpeg.image import HuffmanTables, Scan
from pipelines.io.jpeg.markers import RST0

_NO_SYMBOL = 256 * huffman.SLOTS
_RESTART = _NO_SYMBOL + 1
_BIT_LENGTHS = np.frexp(np.arange(2**15))[1].astype(np.uint8)
_MOST_TOKENS_FOR_ZEROS = 6  # Per block: the DC, three runs of 16 zeros, the end and a restart.
_COUNTED_AT_ONCE = 2**16  # Stays in the processor's cache.
# libjpeg closes a run of ended blocks at either of these limits.
_MOST_ENDED_BLOCKS, _MOST_WAITING_BITS = 2**15 - 1, 937


def encode(scan: Scan, grid: Grid, flat: Coefficients) -> tuple[HuffmanTables, bytes]:
    """The scan's Huffman tables and coded blocks."""
    starts, members, steps = grid.visits(scan)
    tokens = np.empty(np.count_nonzero(flat) + _MOST_TOKENS_FOR_ZEROS * starts.size, np.uint32)
    used = compiling.run(
        _tokenise,
        *(
            flat,
            starts,
            members,
            steps,
            _BIT_LENGTHS,
            tokens,
            np.zeros(3, np.int64),
            scan.restart_interval or len(starts),
        ),
        *(scan.modes.start, scan.modes.stop, scan.low_bit, scan.refines, scan.progressive),
        seconds=2e-7 * starts.size * len(scan.modes),
    )
    if used < 0:
        raise StegoError("The DC coefficients of two neighbouring blocks differ by more than a JPEG can hold.")
    tokens = tokens[:used]
    pieces = np.split(tokens, range(_COUNTED_AT_ONCE, used, _COUNTED_AT_ONCE))
    counts = np.sum([np.bincount(piece >> 20, minlength=_RESTART + 1) for piece in pieces], axis=0)
    tables = _choose_tables(scan, counts[:_NO_SYMBOL].reshape(huffman.SLOTS, 256))
    codes = np.append(huffman.encoding_lookup(tables), [0, 0])
    coded = np.empty(8 * used + 2, np.uint8)  # A token has under 32 bits, and stuffing can double them.
    return tables, coded[: compiling.run(_pack, tokens, codes, coded, seconds=5e-7 * used)].tobytes()


def _choose_tables(scan: Scan, counts: NDArray[np.int64]) -> HuffmanTables:
    """The file's own, unless they lack a symbol, or were fitted to its old counts and would betray the change."""
    lacking = ((counts > 0) & (huffman.encoding_lookup(scan.tables) == 0)).any(axis=1)

    def outdated(slot: int, table: bytes) -> bool:
        old = scan.counts[slot]
        return (old != counts[slot]).any() and np.count_nonzero(old) == len(table) - 16 and table == fitted(old)

    fitted = huffman.optimal_table
    return {
        slot: fitted(counts[slot]) if lacking[slot] or outdated(slot, table) else table
        for slot, table in scan.tables.items()
    }


def _tokenise(
    flat: Any, starts: Any, members: Any, steps: Any, bit_lengths: Any, tokens: Any, previous_dc: Any,
    interval: int, first: int, stop: int, low_bit: int, refines: bool, progressive: bool,
) -> int:  # fmt: skip
    """The reverse of `decoding._decode_blocks`. Returns the number of tokens, or -1 if a DC cannot be coded.

    A refining bit comes after a symbol that is known only later, so that symbol's place is kept `vacant`.
    """

    def token(slot: int, symbol: int, size: int, value: int) -> int:
        return (256 * slot + symbol) << 20 | size << 16 | (value - (value < 0)) & ((1 << size) - 1)

    used, ended_blocks, waiting_bits, end_token = 0, 0, 0, 0
    for unit in range(starts.shape[0]):
        if unit and unit % interval == 0:
            tokens[used] = _RESTART << 20
            used, ended_blocks = used + 1, 0
            previous_dc[0] = previous_dc[1] = previous_dc[2] = 0
        for member in range(starts.shape[1]):
            block = starts[unit, member]

            if first == 0:
                component, value = members[member, 0], flat[block] >> low_bit
                difference, previous_dc[component] = value - previous_dc[component], value
                size = bit_lengths[abs(difference)]
                if refines:
                    tokens[used] = token(0, _NO_SYMBOL, 1, value & 1)
                elif size < 12:
                    tokens[used] = token(members[member, 1], size, size, difference)
                else:
                    return -1
                used += 1
            if stop == 1:
                continue

            last_new = stop - 1
            while refines and last_new >= first and abs(flat[block + steps[member, last_new]]) >> low_bit != 1:
                last_new -= 1
            slot, zeros, vacant, used = members[member, 2], 0, used, used + 1
            for mode in range(max(first, 1), stop):
                value = flat[block + steps[member, mode]]
                magnitude = abs(value) >> low_bit
                if magnitude == 0:
                    zeros += 1
                    continue
                while zeros > 15 and mode <= last_new:
                    tokens[vacant] = token(slot, 16 * 15, 0, 0)
                    zeros, ended_blocks, vacant, used = zeros - 16, 0, used, used + 1
                if refines and magnitude > 1:
                    tokens[used] = token(0, _NO_SYMBOL, 1, magnitude & 1)
                else:
                    size = bit_lengths[magnitude]
                    tokens[vacant] = token(slot, 16 * zeros + size, size, magnitude if value > 0 else -magnitude)
                    zeros, ended_blocks, vacant = 0, 0, used
                used += 1

            tokens[vacant] = _NO_SYMBOL << 20
            if zeros or used > vacant + 1:
                if ended_blocks == 0:
                    end_token, waiting_bits = vacant, 0
                ended_blocks, waiting_bits = ended_blocks + 1, waiting_bits + used - vacant - 1
                size = bit_lengths[ended_blocks] - 1
                tokens[end_token] = token(slot, 16 * size, size, ended_blocks)
                if not progressive or ended_blocks == _MOST_ENDED_BLOCKS or waiting_bits > _MOST_WAITING_BITS:
                    ended_blocks = 0
    return used


def _pack(tokens: Any, codes: Any, coded: Any) -> int:
    """Write the tokens' bits into `coded`, and return the number of bytes."""
    used, waiting, count, restarts = 0, 0, 0, 0
    for index in range(len(tokens) + 1):
        token = tokens[index] if index < len(tokens) else _RESTART << 20
        code, size, plain = codes[token >> 20], token >> 16 & 15, token & 0xFFFF
        if token >> 20 == _RESTART:  # Ones fill up the last byte.
            size = -count % 8
            plain = (1 << size) - 1
        waiting = ((waiting & 255) << (code & 255) | code >> 8) << size | plain
        count += (code & 255) + size
        while count >= 8:
            count -= 8
            coded[used] = waiting >> count & 255
            used += 1
            if coded[used - 1] == 255:  # A zero after it says that this is no marker.
                coded[used] = 0
                used += 1
        if token >> 20 == _RESTART and index < len(tokens):
            coded[used], coded[used + 1] = 255, RST0 + restarts % 8
            used, restarts = used + 2, restarts + 1
    return used
