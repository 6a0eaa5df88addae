"""Text and files in the low bits of pixels. Only the first bytes of each order are read until one looks promising."""

import functools
import math
import re
import string
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from glsnet_tf.analysis.certain import payloads, tool_headers
from glsnet_tf.analysis.certain.bit_orders import HEAD_BYTES, BitOrder, LowBits
from glsnet_tf.analysis.evidence import Finding, Outcome, Suspect
from pipelines.io.images import Pixels

_SHORTEST_TEXT = 10
_LATEST_FILE_START = 8  # A length may come first.
_JUDGED_BYTES = 96
_LEAST_DISTINCT = 6
# Log-odds in bits. Noise passes it at one place in 2³⁰ for each alphabet, and about 2¹⁴ places are tried.
_LEAST_EVIDENCE = 30
_PROBED_BYTES = 2**12
_MOST_FINDINGS = 8
_COMMON_PAIR = re.compile(rb"(?i)th|he|in|er|an|nd|ng|ou|ed|[.,] ")  # In English, and rarer the other way round.


class _Candidate(NamedTuple):
    rank: float  # Other orders can show the same payload in part or jumbled. The highest of them is kept.
    order: BitOrder
    start: int
    is_file: bool


def check(suspect: Suspect) -> Outcome:
    if suspect.format == "JPEG" or suspect.picture.lossy:
        return Outcome()
    bits = LowBits(suspect.picture)
    found = list(tool_headers.find(bits))
    orders, heads = bits.heads()
    candidates = [*_files(bits, orders, heads), *_texts(bits, orders, heads)]
    for candidate in sorted(candidates, key=lambda candidate: -candidate.rank):
        sample = bits.read(candidate.order, candidate.start + _SHORTEST_TEXT)[candidate.start :]
        if len(found) < _MOST_FINDINGS and not any(
            candidate.order.overlaps(order) or (isinstance(other.content, bytes) and sample in other.content)
            for order, other in found
        ):
            found.append((candidate.order, _finding(bits, candidate)))
    return Outcome(tuple(finding for _, finding in found))


def _files(bits: LowBits, orders: tuple[BitOrder, ...], heads: Pixels) -> Iterator[_Candidate]:
    pairs = _pairs(heads[:, : _LATEST_FILE_START + 2])
    promising = _first_pairs().take(pairs)
    promising |= (heads[:, 4 : _LATEST_FILE_START + 5] == ord("f")) & (pairs == 0)  # As in `ftyp`.
    for index, start in np.argwhere(promising).tolist():
        order, head = orders[index], heads[index].tobytes()
        kind = next((kind for kind in payloads.FILE_TYPES if kind.begins(head, start)), None)
        if kind in payloads.ZLIB:
            if not _may_inflate(head[start:]) or not _may_inflate(bits.read(order, _PROBED_BYTES)[start:]):
                continue
            kind = payloads.file_type(bits.read(order, bits.capacity(order)), start)
        if kind:
            yield _Candidate(np.inf, order, start, True)


def _may_inflate(stream: bytes) -> bool:
    inflater = payloads.Inflater([memoryview(stream)])
    return bool(list(inflater))


def _texts(bits: LowBits, orders: tuple[BitOrder, ...], heads: Pixels) -> Iterator[_Candidate]:
    is_text = _text_pairs().take(_pairs(heads))
    for shift in (1, 2, 4, 1):  # Afterwards each place stands for the nine pairs of ten bytes in a row.
        is_text = is_text[:, :-shift] & is_text[:, shift:]
    indices = np.flatnonzero(is_text.any(axis=1))
    starts = is_text[indices].argmax(axis=1)
    # Flat and smooth parts give the same few characters again and again.
    runs = np.sort(sliding_window_view(heads, _SHORTEST_TEXT, axis=1)[indices, starts], axis=1)
    is_varied = np.count_nonzero(np.diff(runs), axis=1) >= 4
    for index, start in zip(indices[is_varied].tolist(), starts[is_varied].tolist(), strict=True):
        order, stream = orders[index], heads[index].tobytes()
        start = next(at for at in range(start, HEAD_BYTES + 1) if not b"\x80" <= stream[at : at + 1] < b"\xc0")
        run = payloads.TEXT.match(stream, start)
        if run and run.end() > HEAD_BYTES - 4:
            run = payloads.TEXT.match(bits.read(order, start + _JUDGED_BYTES), start)
        if run and len(set(run[0])) >= _LEAST_DISTINCT:
            text = np.frombuffer(_before_repeating(run[0]), np.uint8)
            # Evidence is log₂ of how much likelier the bytes are as text than as the low bits of a picture.
            as_text = float(_alphabet_costs()[:, text].sum(axis=1).min())
            over_noise = 8 * len(text) - as_text
            if over_noise > _LEAST_EVIDENCE and _cost_as_picture(text, order, start) - as_text > _LEAST_EVIDENCE:
                yield _Candidate(over_noise + 3 * len(_COMMON_PAIR.findall(run[0])) - start, order, start, False)


def _cost_as_picture(text: Pixels, order: BitOrder, start: int) -> float:
    """In bits: 8 a byte in noise, and less if samples follow their neighbours or the bits form a pattern."""
    depth, lowest = len(order.planes), min(order.planes)
    bits = np.unpackbits(text, bitorder="big" if order.high_first else "little")[-8 * start % depth :]
    samples = bits[: len(bits) // depth * depth].reshape(-1, depth) @ (1 << np.array(order.planes) - lowest)
    per_sample = min(payloads.entropy((samples[lag:] - samples[:-lag]) % 2**depth) for lag in {1, len(order.channels)})
    # Text has patterns of its own at whole bytes.
    per_bit = min(payloads.entropy(bits[lag:] ^ bits[:-lag]) for lag in range(1, 25) if lag % 8)
    # An entropy measured on n samples of k values is too low by about (k - 1) / (2·n·ln 2).
    return min(len(samples) * per_sample + (2**depth - 1) / 1.4, len(bits) * per_bit + math.log2(24))


def _before_repeating(text: bytes) -> bytes:
    """An edge or a gradient gives the same bytes over and over, which is no further evidence. Repeated words are."""
    repeat = re.search(rb"(.{4,}?)\1", text, re.DOTALL)
    is_words = repeat is not None and re.search(rb"[A-Za-z]{3}[ \n]", repeat[0]) and len(set(repeat[1])) >= 4
    return text if repeat is None or is_words else text[: repeat.end(1)]


def _finding(bits: LowBits, candidate: _Candidate) -> Finding:
    order, start, size = candidate.order, candidate.start, _PROBED_BYTES
    if candidate.is_file:
        stream = bits.read(order, bits.capacity(order))
        content = payloads.trimmed(stream[start:])
        stated = _stated_length(stream, start, len(content))
        is_exact = start + len(content) < len(stream) or stated is not None
        content = content[:stated] if start + len(content) == len(stream) else content
    else:
        while (run := payloads.TEXT.match(stream := bits.read(order, size), start)) and run.end() > size - 4:
            size *= 8
        end = run.end() if run else start
        # The last byte of a length can be a printable one, and so can some bytes after the text.
        spans = ((first, _stated_length(stream, first, end - first, 0.5)) for first in range(start, start + 3) if start)
        start, length = next(((first, length) for first, length in spans if length), (start, end - start))
        content, is_exact = stream[start : start + length], True
    return Finding(
        "low-bits",
        "certain",
        f"The low bits hold {payloads.describe(content)}.",
        place=str(order),
        region=bits.region(order, start + len(content)) if is_exact else None,
        size=len(content) if is_exact else None,
        content=content,
    )


def _stated_length(stream: bytes, start: int, most: int, least_share: float = 0) -> int | None:
    """The number that fills the bytes before `start`, if it can be the payload's length in bytes or in bits."""
    byte_orders: tuple[Literal["big", "little"], ...] = ("big", "little")
    numbers = [int.from_bytes(stream[:start], byte_order) for byte_order in byte_orders] if start <= 8 else []
    lengths = numbers + [number // 8 for number in numbers if number % 8 == 0]
    return next((length for length in lengths if least_share * most < length <= most), None)


def _pairs(heads: Pixels) -> NDArray[np.intp]:
    return heads[:, :-1].astype(np.intp) << 8 | heads[:, 1:]


@functools.cache
def _first_pairs() -> NDArray[np.bool_]:
    """Which pairs of bytes begin a known type of file. Two zeros are left out, as flat pictures are full of them."""
    table = np.zeros(2**16, bool)
    table[[int.from_bytes(kind.start[:2]) for kind in payloads.FILE_TYPES if kind is not payloads.VIDEO]] = True
    return table


@functools.cache
def _text_pairs() -> NDArray[np.bool_]:
    """Which pairs of bytes occur in printable UTF-8."""
    byte = np.arange(256)
    plain = np.isin(byte, [*b"\t\n\r", *range(32, 127)])
    first, later = (byte >= 0xC2) & (byte <= 0xF4), (byte >= 0x80) & (byte < 0xC0)
    return (np.outer(plain | later, plain | first) | np.outer(first | later, later)).ravel()


@functools.cache
def _alphabet_costs() -> NDArray[np.float64]:
    """-log₂ p of each byte, as (alphabets, 256): prose, prose in capitals, Base64, hexadecimal, any, other scripts."""
    letters, digits = string.ascii_letters.encode(), string.digits.encode()
    prose = {b" ": 24, b"etaoinsrh": 9, b"ldcumfpgwyb": 3, b".,vk\n\xc3": 1.5, letters + digits + b"_{}!": 0.5}
    # The first bytes in UTF-8 of Greek, Cyrillic, Hebrew, Arabic, Indic scripts, Chinese and Japanese, and Korean.
    scripts = (b"\xce\xcf", b"\xd0\xd1", b"\xd7", b"\xd8\xd9", b"\xe0", bytes(range(0xE3, 0xEA)), b"\xea\xeb\xec\xed")
    alphabets: list[dict[bytes, float]] = [
        prose,
        {characters.upper(): weight for characters, weight in prose.items()},
        {letters + digits + b"+/=_": 8},
        {digits + b"abcdef": 32},
        {string.printable.encode(): 4},
        *({script: 200 / len(script), b" ": 30} for script in scripts),
    ]
    weights = np.full((len(alphabets), 256), 0.01)
    for row, alphabet in zip(weights, alphabets, strict=True):
        row[list(string.printable.encode())] = 0.1
        for characters, weight in reversed(alphabet.items()):
            row[list(characters)] = weight
    costs = -np.log2(weights / weights.sum(axis=1, keepdims=True))
    costs[:, 0x80:0xC0] = 6  # After a character's first byte, each is one of 64.
    return costs
