"""A PNG's chunks, and whether its pixel data is as long as its header says."""

import bisect
import itertools
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.certain.structure import metadata, tiff
from glsnet_tf.analysis.certain.structure.walk import MOST_PARTS, Walk
from glsnet_tf.analysis.evidence import Finding
from pipelines.io.images import MAX_PIXELS

_MOST_BYTES = {
    b"IHDR": 13, b"IEND": 0, b"PLTE": 768, b"tRNS": 256, b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"sBIT": 4,
    b"bKGD": 6, b"pHYs": 9, b"tIME": 7, b"cICP": 4, b"hIST": 512, b"oFFs": 9, b"acTL": 8, b"fcTL": 26,
}  # fmt: skip
# The standard's other chunks, then those of Apple, Android, ImageMagick, Fireworks, Office, Clip Studio and others.
_ORDINARY_CHUNK = re.compile(
    rb"iCCP|sPLT|fdAT|mDC[Vv]|cLL[Ii]|pCAL|sCAL|sTER|gIF[gxt]|dSIG|caBX|gmAP|gdAT|tXMP"
    rb"|iDOT|CgBI|np(?:Tc|Lb|Ol)|vpAg|caNv|orNT|mk(?:BF|BS|BT|TS)|prVW|msOG|cmOD|cpIp|meTa|tpNG|fdEC|skMf|skRf"
)
_CAPTION_KEY = re.compile(
    rb"(?i)title|author|artist|description|copyright|creation.?time|software|disclaimer|warning|source|collection"
    rb"|document|label|make|model|url|license|date.*|.*-date|timestamp|generator|creator|.+:.+|gamma|dpi|jfif.*"
)
# Fields in a program's own format, of any length: XMP, profiles, the settings of image generators, and drawings.
_PROGRAM_KEY = re.compile(
    rb"(?i)XML:com\.adobe\.xmp|Raw profile type .*|exif:.*|parameters|prompt|workflow|invokeai.*|sd-metadata|dream"
    rb"|generation.*|mxfile|mxGraphModel|plantuml|application/.*|signature"
)
_MOST_TEXT_BYTES, _MOST_SURPLUS_BYTES = 2**24, 2**27
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
# The seven passes of an interlaced image: first row, first column, and the steps down and across.
_PASSES = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
_HEADER_CHUNK = slice(12, 33)  # Its type, its 13 bytes and its CRC.
_WIDEST_GUESS = 2**14
_FILTER_TYPES = bytes(range(5))


class _Chunk(NamedTuple):
    kind: bytes
    start: int  # Of its data, which its CRC follows.
    end: int


@dataclass(frozen=True)
class _Header:
    width: int
    height: int
    rest: bytes  # Bit depth, colour type, compression, filtering and interlacing.

    @property
    def size(self) -> int:
        """Of the unpacked pixel data, where each row has one byte for its filter."""
        bits, total = self.rest[0] * _CHANNELS.get(self.rest[1], 1), 0
        for top, left, down, across in _PASSES if self.rest[4] else ((0, 0, 1, 1),):
            rows, columns = len(range(top, self.height, down)), len(range(left, self.width, across))
            total += rows * (1 + (columns * bits + 7) // 8) if columns else 0
        return total

    def with_size(self, size: int) -> "_Header | None":
        """With the height that makes the pixel data exactly this long."""
        height = bisect.bisect_right(range(1, 2**31), size, key=lambda height: replace(self, height=height).size)
        return fitted if height and (fitted := replace(self, height=height)).size == size else None

    def chunk(self) -> bytes:
        checked = struct.pack(">4s2I", b"IHDR", self.width, self.height) + self.rest
        return checked + zlib.crc32(checked).to_bytes(4)


def read(walk: Walk) -> None:
    pixel_chunks, text_room = [], _MOST_TEXT_BYTES
    for chunk in itertools.islice(_chunks(walk.content), MOST_PARTS):
        kind, start, end = chunk
        if kind == b"IDAT":
            pixel_chunks.append(chunk)
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            text_room -= _read_text(walk, chunk, text_room)
        elif kind == b"eXIf":
            tiff.read_exif(walk, start, end)
        elif kind in _MOST_BYTES:
            if end - start > _MOST_BYTES[kind]:
                walk.report_stray(f"The {kind.decode()} chunk is too long, and holds", start + _MOST_BYTES[kind], end)
        elif not _ORDINARY_CHUNK.fullmatch(kind) and (end - start >= 32 or payloads.is_text(walk.content[start:end])):
            walk.report_stray(f"The unknown chunk {kind.decode()} holds", start, end)
        if kind == b"IEND":
            walk.end = end + 4
    if pixel_chunks and walk.content.startswith(b"\0\0\0\x0dIHDR", 8):
        walk.coded = range(pixel_chunks[0].start, pixel_chunks[-1].end)
        _read_pixel_data(walk, pixel_chunks)


def _chunks(content: bytes) -> Iterator[_Chunk]:
    position, kind = 8, b""
    while kind != b"IEND" and position + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, position)
        if not kind.isalpha() or position + 12 + length > len(content):
            return
        yield _Chunk(kind, position + 8, position + 8 + length)
        position += 12 + length


def _read_text(walk: Walk, chunk: _Chunk, room: int) -> int:
    """Check a text chunk. It may unpack to `room` bytes; returns how many of those it used."""
    key, _, text = walk.content[chunk.start : chunk.end].partition(b"\0")
    is_packed = chunk.kind == b"zTXt" or (chunk.kind == b"iTXt" and text.startswith(b"\1"))
    if chunk.kind != b"tEXt":  # Flags come first and, in iTXt, a language and a translated key.
        text = text[1:] if chunk.kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
    is_programs = _PROGRAM_KEY.fullmatch(key)
    if is_packed and room > 0:
        try:
            text = zlib.decompressobj().decompress(text, 2**12 if is_programs else room)
        except zlib.error:
            is_programs = None
    if is_programs:
        is_odd = metadata.is_opaque(text)
    elif _CAPTION_KEY.fullmatch(key):
        is_odd = metadata.is_odd_caption(text)
    else:
        is_odd = metadata.is_odd_comment(text) if key.lower() == b"comment" else metadata.is_odd_comment(text, 6)
    if is_odd:
        walk.report("metadata", f"The text chunk {payloads.quoted(key)} holds", chunk.start, chunk.end, text)
    return len(text) * is_packed


def _read_pixel_data(walk: Walk, chunks: list[_Chunk]) -> None:
    header = _Header(*struct.unpack_from(">2I5s", walk.content, 16))
    view = memoryview(walk.content)
    stream, surplus, size = payloads.Inflater(view[start:end] for _, start, end in chunks), bytearray(), 0
    expected = header.size
    for piece in stream:
        size += len(piece)
        if size > expected:
            surplus += piece[expected - size :]
        elif size > 8 * MAX_PIXELS:  # The reader refuses such an image.
            return
        if len(surplus) > _MOST_SURPLUS_BYTES:
            text = f"The pixel data is over {_MOST_SURPLUS_BYTES >> 20} MiB longer than the header says."
            walk.findings.append(Finding("png-size", "certain", text))
            return
    if stream.length is None:
        walk.coded = range(0)
    elif real := _real_header(header, walk.content[_HEADER_CHUNK], size, surplus):
        walk.findings.append(_wrong_size(walk.content, header, real))
        surplus.clear()
    if surplus.count(0) < len(surplus):
        lead = "The pixel data goes on after the last row, with"
        walk.report("stray-data", lead, chunks[0].start, chunks[0].start, bytes(surplus))
    if stream.length is not None and (unused := sum(end - start for _, start, end in chunks) - stream.length):
        content = b"".join(view[start:end] for _, start, end in chunks)[-unused:]
        if content.strip(b"\0"):
            walk.report("stray-data", "After the pixel data, its chunks hold", *_last(chunks, unused), content)


def _last(chunks: list[_Chunk], count: int) -> tuple[int, int]:
    """The span of the file with the chunks' last `count` bytes of data."""
    for chunk in reversed(chunks):
        if (count := count - (chunk.end - chunk.start)) <= 0:
            break
    return chunk.start - count, chunks[-1].end


def _real_header(header: _Header, stored: bytes, size: int, surplus: bytearray) -> _Header | None:
    """The header that suits `size` bytes of pixel data, if that is not the file's own."""
    if size == header.size and header.chunk() == stored:
        return None
    fitted = header.with_size(size)
    if header.chunk() != stored and not (fitted and fitted.chunk()[-4:] == stored[-4:]):
        # The CRC may still be that of the header before its width was edited. Rows are a whole number of bytes long.
        for width in range(1, _WIDEST_GUESS):
            row = replace(header, width=width, height=1)
            if size % row.size == 0 and (guess := replace(row, height=size // row.size)).chunk()[-4:] == stored[-4:]:
                return guess
    is_rows = header.rest[4] or not surplus[:: replace(header, height=1).size or 1].strip(_FILTER_TYPES)
    return fitted if size != header.size and is_rows else None


def _wrong_size(content: bytes, given: _Header, real: _Header) -> Finding:
    text = f"The header says {given.width}×{given.height} pixels, but the file holds {real.width}×{real.height}."
    hides_rows = real.width == given.width and real.height > given.height
    return Finding(
        "png-size",
        "certain",
        text,
        place=f"rows {given.height} to {real.height - 1}" if hides_rows else "the header",
        size=real.size - given.size if hides_rows else None,
        content=content[: _HEADER_CHUNK.start] + real.chunk() + content[_HEADER_CHUNK.stop :],
    )
