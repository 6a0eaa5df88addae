"""Payloads of stegano and OpenStego, which both begin with a plain header."""

import functools
import math
import re
import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.certain.bit_orders import BitOrder, LowBits
from glsnet_tf.analysis.evidence import Finding

_STEGANO_LENGTH = re.compile(rb"([1-9]\d{0,8}):")
_OPENSTEGO_STAMP = b"OPENSTEGO"
# After the stamp: version, the payload's length, planes used, the name's length, compressed, encrypted.
_OPENSTEGO_HEADER = struct.Struct("<9xBIBB??")
_OPENSTEGO_CIPHER_BYTES = 8  # From version 2 on.
_OPENSTEGO_SEED = 98234782  # Of its order of pixels when there is no password.
_MOST_PLACES = 2**21
_JAVA_MULTIPLIER, _JAVA_INCREMENT = 0x5DEECE66D, 11


def find(bits: LowBits) -> Iterator[tuple[BitOrder, Finding]]:
    if not bits.channels.startswith("RGB"):
        return
    for order in (BitOrder("rows"), BitOrder("primes")):
        if finding := _stegano(bits, order):
            yield order, finding
    if finding := _stegano_red(bits):
        yield BitOrder("rows", "R", tuple(range(8))), finding
    for is_scattered in (False, True):
        if finding := _openstego(bits, is_scattered):
            yield BitOrder(), finding


def _stegano(bits: LowBits, order: BitOrder) -> Finding | None:
    """It writes the text's length in digits, a colon and the text."""
    header = _STEGANO_LENGTH.match(bits.read(order, 10))
    if header is None:
        return None
    size = header.end() + int(header[1])
    content = bits.read(order, size)[header.end() :]
    # Three digits and a colon come by chance once in a million. With fewer, the text must be printable too.
    is_text = payloads.is_text(content.replace(b"\0\0\0", b"")) and len(set(content)) >= min(len(content), 2)
    if len(content) < int(header[1]) or not (is_text or len(set(header[1])) > 1 < header.end() - 2):
        return None
    text = f"The low bits hold stegano's header and {payloads.describe(content)}."
    return Finding("stegano", "certain", text, 1.0, str(order), bits.region(order, size), len(content), content)


def _stegano_red(bits: LowBits) -> Finding | None:
    """Its other method replaces whole red samples: the first by the text's length, and the next by its characters."""
    samples = bits.samples("rows", 0, 256).astype(int)
    run = samples[1 : 1 + samples[0, 0]]
    content = run[:, 0].astype(np.uint8).tobytes()
    if len(content) < 8 or not re.fullmatch(rb"(?=.*[a-z]{2} [A-Za-z])[\t\n\r -~]+", content):
        return None
    red, *others = np.abs(np.diff(run, axis=0)).mean(axis=0)
    if red < 3 * max(others[:2]):  # In a picture, the channels change together.
        return None
    text = f"The red samples hold stegano's length and {payloads.describe(content)}."
    return Finding("stegano", "certain", text, place="red, row by row", size=len(content), content=content)


def _openstego(bits: LowBits, is_scattered: bool) -> Finding | None:
    """The header is in the lowest plane, and says how many planes the payload takes."""

    def read_header(size: int) -> bytes:
        return _scattered(bits, size, 0, 1) or b"" if is_scattered else bits.read(BitOrder(), size)

    header = read_header(_OPENSTEGO_HEADER.size)
    if not header.startswith(_OPENSTEGO_STAMP) or len(header) < _OPENSTEGO_HEADER.size:
        return None
    version, size, depth, name_length, _, is_encrypted = _OPENSTEGO_HEADER.unpack(header)
    name_start = _OPENSTEGO_HEADER.size + _OPENSTEGO_CIPHER_BYTES * (version > 1)
    header = read_header(name_start + name_length)
    order = BitOrder(planes=tuple(reversed(range(min(max(depth, 1), 8)))))
    if is_scattered:
        content = _scattered(bits, len(header), size, len(order.planes))
    else:
        content = bits.read(order, size, first_pixel=-(-8 * len(header) // 3))
    name = f" named {payloads.quoted(header[name_start:])}" if name_length else ""
    text = f"The low bits hold OpenStego's header and {'an encrypted' if is_encrypted else 'a'} file{name}."
    place = "scattered over the picture" if is_scattered else str(order)
    region = None if is_scattered else bits.region(order, len(header) + size)
    return Finding("openstego", "certain", text, place=place, region=region, size=size, content=content)


def _scattered(bits: LowBits, header_size: int, size: int, depth: int) -> bytes | None:
    """The `size` bytes after the header or, if that is zero, the header. None if there are too many to place."""
    find_places = _places if size else _header_places
    places = find_places(bits.width, bits.height, 8 * header_size, 8 * size, depth)
    if places is None:
        return None
    columns, rows, channels, planes = places[8 * header_size if size else 0 :].T
    return np.packbits(bits.pixels[rows, columns, 2 - channels] >> planes & 1).tobytes()


def _places(width: int, height: int, header_bits: int, payload_bits: int, depth: int) -> NDArray[np.int64] | None:
    """Each bit's column, row, channel (blue first) and plane, as (bits, 4). They are drawn until they are new."""
    wanted, room = header_bits + payload_bits, 3 * width * height * depth
    # Drawing n times from N places gives about N·(1 - exp(-n / N)) different ones.
    count = int(-1.2 * room * math.log(1 - wanted / room)) + 256 if wanted < room else _MOST_PLACES + 1
    if count > _MOST_PLACES:
        return None
    places = _java_integers((width, height, 3, depth), count)
    strides = np.array([24 * height, 24, 8, 1])

    def first_draws(keys: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.sort(np.unique(keys, return_index=True)[1])

    header_draws = first_draws(places[:, :3] @ strides[:3])[:header_bits]
    places[: header_draws[-1] + 1, 3] = 0
    chosen = places[first_draws(places @ strides)[:wanted]]
    return chosen if len(chosen) == wanted else None


_header_places = functools.lru_cache(maxsize=16)(_places)


def _java_integers(bounds: tuple[int, ...], count: int) -> NDArray[np.int64]:
    """What Java's `Random.nextInt` gives for each of the bounds in turn, as (count, bounds).

    Its state follows s ← a·s + c modulo 2⁴⁸, so after k steps it is aᵏ·s + c·(1 + a + … + aᵏ⁻¹).
    """
    size = len(bounds) * count
    powers = np.cumprod(np.full(size + size // 256 + 8, _JAVA_MULTIPLIER, np.uint64))
    sums = np.cumsum(powers) - powers + np.uint64(1)
    states = powers * np.uint64(_OPENSTEGO_SEED ^ _JAVA_MULTIPLIER) + sums * np.uint64(_JAVA_INCREMENT)
    draws, limits = (states >> np.uint64(17)).astype(np.int64) & 2**31 - 1, np.array(bounds)
    # A draw in the last, partial run of its bound's multiples is thrown away.
    ceilings, kept, dropped = 2**31 - 2**31 % limits, np.ones(len(draws), bool), 0
    for index in np.flatnonzero(draws >= ceilings.min()):
        if draws[index] >= ceilings[(index - dropped) % len(bounds)]:
            kept[index], dropped = False, dropped + 1
    rows = np.resize(draws[kept], (count, len(bounds)))
    return np.where(limits & limits - 1, rows % limits, rows * limits >> 31)  # Powers of two take the high bits.
