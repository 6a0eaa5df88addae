"""Least-significant-bit hiding at keyed positions: a 32-bit length, then the message.

Replacement overwrites a sample's lowest bit. Matching reaches the same bit by adding or subtracting one at random.
"""

import numpy as np

from pipelines.data.keyed_order import KeyedOrder
from pipelines.errors import NoMessageError, TooLongError
from pipelines.io.images import Pixels

LENGTH_BYTES = 4


def capacity(cover: Pixels) -> int:
    return cover.size // 8 - LENGTH_BYTES


def embed(cover: Pixels, message: bytes, key: bytes = b"", *, matching: np.random.Generator | None = None) -> Pixels:
    """A copy of the cover that holds the message. With `matching`, a generator for the signs, it uses LSB matching."""
    if len(message) > capacity(cover):
        raise TooLongError(f"The message needs {len(message)} bytes, but the cover holds {max(capacity(cover), 0)}.")
    bits = np.unpackbits(np.frombuffer(len(message).to_bytes(LENGTH_BYTES, "big") + message, np.uint8))
    stego = cover.copy()
    samples, positions = stego.reshape(-1), _sample_order(cover, key).take(len(bits))
    wrong = positions[samples[positions] & 1 != bits]
    if matching is None:
        samples[wrong] ^= 1
    else:
        values = samples[wrong]
        rises = (matching.integers(2, size=len(wrong), dtype=bool) | (values == 0)) & (values < 255)
        samples[wrong] = np.where(rises, values + 1, values - 1)
    return stego


def extract(stego: Pixels, key: bytes = b"") -> bytes:
    """There is no integrity check: a wrong key or an edited image can give wrong bytes."""
    order, samples = _sample_order(stego, key), stego.reshape(-1)

    def read(size: int) -> bytes:
        return np.packbits(samples[order.take(8 * size)] & 1).tobytes()

    if capacity(stego) < 0 or (length := int.from_bytes(read(LENGTH_BYTES), "big")) > capacity(stego):
        raise NoMessageError("The image holds no LSB message under this key.")
    return read(length)


def _sample_order(image: Pixels, key: bytes) -> KeyedOrder:
    return KeyedOrder(len(image), image[0].size, key)
