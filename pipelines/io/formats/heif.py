"""HEIC and AVIF, which share one container of nested boxes: each has a length, a four-letter type and a content."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

_UNSPECIFIED, _SRGB_PRIMARIES, _SRGB_TRANSFER = 2, 1, 13  # Codes of ITU-T H.273.


def check_whole(file: BinaryIO) -> None:
    """Raise `EOFError` if the file ends inside the coded image. The HEIC decoder would paint the rest green."""
    end = file.seek(0, io.SEEK_END)
    if any(kind == b"mdat" and stop > end for kind, _, stop in boxes(file, 0, end)):
        raise EOFError("it is cut short")


def read_cicp(file: BinaryIO) -> bytes | None:
    """The main image's `nclx` colour description, as the cICP chunk for its decoded pixels: full-range RGB."""
    meta = _children(file, _children(file, (0, file.seek(0, io.SEEK_END))).get(b"meta"), skip=4)
    tables = _children(file, meta.get(b"iprp"))
    if b"pitm" not in meta or not {b"ipco", b"ipma"} <= tables.keys():
        return None
    main_item = int.from_bytes(_content(file, meta[b"pitm"])[4:])
    own = _property_numbers(_content(file, tables[b"ipma"]), main_item)
    for number, (kind, start, _) in enumerate(boxes(file, *tables[b"ipco"]), 1):
        if number in own and kind == b"colr":
            form, primaries, transfer = struct.unpack(">4s2H", _content(file, (start, start + 8)))
            if form == b"nclx":
                primaries = _SRGB_PRIMARIES if primaries == _UNSPECIFIED else primaries
                return bytes([primaries, _SRGB_TRANSFER if transfer == _UNSPECIFIED else transfer, 0, 1])
    return None


def boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The type of each box between two offsets, and where its content starts and stops."""
    while start + 8 <= end:
        header = _content(file, (start, start + 16))
        size, kind = struct.unpack_from(">I4s", header)
        size, header_size = (int.from_bytes(header[8:]), 16) if size == 1 else (size or end - start, 8)
        if size < header_size:
            return
        yield kind, start + header_size, start + size
        start += size


def _children(file: BinaryIO, span: tuple[int, int] | None, skip: int = 0) -> dict[bytes, tuple[int, int]]:
    return {kind: (start, stop) for kind, start, stop in boxes(file, span[0] + skip, span[1])} if span else {}


def _content(file: BinaryIO, span: tuple[int, int]) -> bytes:
    file.seek(span[0])
    return file.read(span[1] - span[0])


def _property_numbers(table: bytes, item: int) -> set[int]:
    """Which properties the `ipma` box gives to an item. Gain maps and thumbnails have colours of their own."""
    version, flags, count = struct.unpack_from(">B2xBI", table)
    entry = struct.Struct(">IB" if version else ">HB")
    code, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)  # The top bit marks a property as essential.
    offset = 8
    for _ in range(count):
        found, length = entry.unpack_from(table, offset)
        numbers = struct.Struct(f">{length}{code}")
        if found == item:
            return {number & mask for number in numbers.unpack_from(table, offset + entry.size)}
        offset += entry.size + numbers.size
    return set()
