"""Reed-Solomon protection: four parity bytes for each block of up to 251, which mend two wrong bytes in it."""

import functools

import numpy as np
import reedsolo
from numpy.typing import NDArray

PARITY_BYTES = 4
_BLOCK_BYTES = 255 - PARITY_BYTES
_BLOCKS_AT_ONCE = 1024


def protected_size(size: int) -> int:
    return size + PARITY_BYTES * -(-size // _BLOCK_BYTES)


def room_in(size: int) -> int:
    """The most bytes whose protected form fits in `size`."""
    blocks, rest = divmod(size, 255)
    return blocks * _BLOCK_BYTES + max(rest - PARITY_BYTES, 0)


def protect(content: bytes) -> bytes:
    """The content, followed by each block's parity."""
    return content + _parities(content).astype(">u4").tobytes()


def mend(protected: bytes) -> bytes | None:
    """The content with its errors corrected, or None where a block has too many. Not an integrity check."""
    size = room_in(len(protected))
    content, stored = bytearray(protected[:size]), protected[size:]
    for block in np.flatnonzero(_parities(protected[:size]) != np.frombuffer(stored, ">u4")):
        span = slice(block * _BLOCK_BYTES, (block + 1) * _BLOCK_BYTES)
        try:
            content[span] = _codec().decode(content[span] + stored[block * PARITY_BYTES :][:PARITY_BYTES])[0]
        except reedsolo.ReedSolomonError:
            return None
    return bytes(content)


@functools.cache
def _codec() -> reedsolo.RSCodec:
    return reedsolo.RSCodec(PARITY_BYTES)


@functools.cache
def _parity_table() -> NDArray[np.uint32]:
    """[position, value]: the parity of a block that is zero but for that byte."""
    table = np.empty((_BLOCK_BYTES, 256), np.uint32)
    table[-1] = [int.from_bytes(_codec().encode([value])[1:], "big") for value in range(256)]
    for position in reversed(range(_BLOCK_BYTES - 1)):
        following = table[position + 1]
        table[position] = (following << 8) ^ table[-1][following >> 24]
    return table


def _parities(content: bytes) -> NDArray[np.uint32]:
    """Each block's four parity bytes, as one number.

    The code is linear, so that is the XOR of its bytes' table entries. reedsolo's own loop does only 1 MB/s.
    """
    whole = len(content) - len(content) % _BLOCK_BYTES
    # A short last block counts as having leading zeros.
    padded = content[:whole] + bytes(-len(content) % _BLOCK_BYTES) + content[whole:]
    blocks = np.frombuffer(padded, np.uint8).reshape(-1, _BLOCK_BYTES)
    parities = np.empty(len(blocks), np.uint32)
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        cells = blocks[start : start + _BLOCKS_AT_ONCE] + 256 * np.arange(_BLOCK_BYTES)
        parities[start : start + _BLOCKS_AT_ONCE] = np.bitwise_xor.reduce(_parity_table().take(cells), axis=1)
    return parities
