"""The usual orders in which tools write a payload into the low bits of pixels."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Region
from pipelines.io.images import Picture, Pixels

HEAD_BYTES = 48
SCANS = {
    "rows": "row by row",
    "columns": "column by column",
    "upwards": "from the bottom row up",
    "backwards": "from the last pixel back",
    "primes": "in the pixels whose number is prime",
}
_CHANNEL_ORDERS = ("RGB", "BGR", "R", "G", "B", "A", "RGBA", "BGRA", "ARGB", "ABGR", "Y", "YA")  # Y is grey.
# One to four low planes, from the highest down or from the lowest up; and the second and third planes alone.
_PLANE_ORDERS = ((0,), (1, 0), (0, 1), (2, 1, 0), (0, 1, 2), (3, 2, 1, 0), (0, 1, 2, 3), (1,), (2,))
_PIXELS_AT_ONCE = 2**18


class BitOrder(NamedTuple):
    scan: str = "rows"
    channels: str = "RGB"
    planes: tuple[int, ...] = (0,)
    high_first: bool = True  # Whether the first bit read is the highest of its byte.

    @property
    def bits_per_pixel(self) -> int:
        return len(self.channels) * len(self.planes)

    def overlaps(self, other: "BitOrder") -> bool:
        """Whether both read some of the same bits."""
        return bool({*self.channels} & {*other.channels} and {*self.planes} & {*other.planes})

    def __str__(self) -> str:
        planes = ("bit " if len(self.planes) == 1 else "bits ") + ", ".join(map(str, self.planes))
        channels = {"Y": "grey", "A": "alpha", "YA": "grey and alpha"}.get(self.channels, self.channels)
        return f"{planes} of {channels}, {SCANS[self.scan]}" + ("" if self.high_first else ", low bit first")


class LowBits:
    """Reads a picture's bits in any of those orders."""

    def __init__(self, picture: Picture) -> None:
        self.pixels, self._alpha = picture.pixels, picture.alpha
        self.height, self.width = picture.pixels.shape[:2]
        self.channels = ("Y" if picture.channels == 1 else "RGB") + "A" * (picture.alpha is not None)

    def heads(self) -> tuple[tuple[BitOrder, ...], Pixels]:
        """Every order, and its first bytes as (orders, HEAD_BYTES). Those past the picture's end are zero."""
        orders, positions = _all_orders(self.channels)
        samples = np.zeros((len(SCANS), 8 * HEAD_BYTES, len(self.channels)), np.uint8)
        for row, scan in zip(samples, SCANS, strict=True):
            found = self.samples(scan, 0, len(row))
            row[: len(found)] = found
        bits = np.unpackbits(samples.reshape(len(SCANS), -1), axis=1, bitorder="little").take(positions, axis=1)
        packed = [np.packbits(bits, bitorder="big"), np.packbits(bits, bitorder="little")]
        return orders, np.concatenate(packed).reshape(-1, HEAD_BYTES)

    def read(self, order: BitOrder, size: int, first_pixel: int = 0) -> bytes:
        """`size` bytes, or as many as there are."""
        stop = min(first_pixel + self._pixels_for(order, size), self.height * self.width)
        pieces, columns = [], [self.channels.index(name) for name in order.channels]
        for start in range(first_pixel, stop, _PIXELS_AT_ONCE):
            samples = self.samples(order.scan, start, min(start + _PIXELS_AT_ONCE, stop))[:, columns]
            bits = np.stack([samples >> plane & 1 for plane in order.planes], axis=-1).ravel()
            pieces.append(
                np.packbits(bits[: len(bits) & ~7], bitorder="big" if order.high_first else "little").tobytes()
            )
        return b"".join(pieces)[:size]

    def capacity(self, order: BitOrder) -> int:
        return self.height * self.width * order.bits_per_pixel // 8

    def samples(self, scan: str, start: int, stop: int) -> Pixels:
        """The scan's pixels from `start` to `stop`, as (pixels, channels)."""
        rows, columns = self._places(scan, start, stop)
        pixels, alpha = self.pixels[rows, columns], self._alpha
        return pixels if alpha is None else np.column_stack([pixels, alpha[rows, columns]])

    def region(self, order: BitOrder, size: int) -> Region:
        """The rectangle around the first `size` bytes."""
        count, height, width = max(self._pixels_for(order, size), 1), self.height, self.width
        if order.scan == "primes":
            count = int(_primes(height * width, count)[-1]) + 1
        if order.scan == "columns":
            return Region(0, 0, min(-(-count // height), width), min(count, height))
        rows, columns = min(-(-count // width), height), min(count, width)
        left = width - columns if order.scan == "backwards" else 0
        top = height - rows if order.scan in ("upwards", "backwards") else 0
        return Region(left, top, left + columns, top + rows)

    def _pixels_for(self, order: BitOrder, size: int) -> int:
        return -(-8 * size // order.bits_per_pixel)

    def _places(self, scan: str, start: int, stop: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        count = self.height * self.width
        numbers = _primes(count, stop)[start:] if scan == "primes" else np.arange(start, min(stop, count))
        if scan == "columns":
            return numbers % self.height, numbers // self.height
        rows, columns = np.divmod(count - 1 - numbers if scan == "backwards" else numbers, self.width)
        return self.height - 1 - rows if scan == "upwards" else rows, columns


def _primes(limit: int, count: int) -> NDArray[np.intp]:
    """The first `count` primes, or all below `limit` if those are fewer."""
    # The n-th prime is below 2·n·ln n.
    return _sieve(min(limit, max(int(2 * count * math.log(count + 1)), 8)))[:count]


@functools.lru_cache(maxsize=2)
def _sieve(limit: int) -> NDArray[np.intp]:
    is_prime = np.ones(limit, bool)
    is_prime[:2] = False
    for factor in range(2, math.isqrt(limit) + 1):
        if is_prime[factor]:
            is_prime[factor * factor :: factor] = False
    return np.flatnonzero(is_prime)


@functools.cache
def _all_orders(channels: str) -> tuple[tuple[BitOrder, ...], NDArray[np.intp]]:
    """Every order and, for each choice of channels and planes, the places of its first bits in a scan's bits."""
    choices = list(itertools.product((order for order in _CHANNEL_ORDERS if {*order} <= {*channels}), _PLANE_ORDERS))
    positions, pixel_starts = [], 8 * len(channels) * np.arange(8 * HEAD_BYTES)
    for names, planes in choices:
        within_pixel = [8 * channels.index(name) + plane for name in names for plane in planes]
        positions.append(np.add.outer(pixel_starts, within_pixel).ravel()[: 8 * HEAD_BYTES])
    orders = (BitOrder(scan, *choice, high) for high in (True, False) for scan in SCANS for choice in choices)
    return tuple(orders), np.concatenate(positions)
