"""The outer structure of a JPEG file: a row of segments, each begun by a marker."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from pipelines.io.files import StrPath

SIGNATURE = b"\xff\xd8\xff"

# A marker is 0xFF and one of these bytes. The names are the standard's.
SOF0, SOF1, SOF2 = 0xC0, 0xC1, 0xC2  # Start of frame: baseline, extended, progressive.
DHT, DQT, DRI = 0xC4, 0xDB, 0xDD  # Define Huffman tables, quantisation tables, restart interval.
RST0, SOI, EOI, SOS = 0xD0, 0xD8, 0xD9, 0xDA  # Restart; start and end of image; start of scan.
APP0, APP1, APP2, APP14, COM = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE  # Applications' data, and comments.

_WITHOUT_BODY = {0x01, *range(RST0, EOI + 1)}
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_MARKER_AFTER_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


class Segment(NamedTuple):
    marker: int
    body: bytes  # What follows the length field.
    coded: bytes = b""  # After a scan's header: its coded blocks and restart markers.
    start: int = 0  # In the file that it was read from, it takes up [start:end], `coded` included.
    end: int = 0

    def to_bytes(self) -> bytes:
        length = b"" if self.marker in _WITHOUT_BODY else (len(self.body) + 2).to_bytes(2, "big")
        return bytes([0xFF, self.marker]) + length + self.body + self.coded


def is_jpeg(path: StrPath) -> bool:
    """By its first bytes, whatever its name. False for anything that is not a readable, regular file."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(SIGNATURE)) == SIGNATURE
    except OSError:
        return False


def segments(content: bytes, start: int = 0) -> Iterator[Segment]:
    """The segments of the JPEG that begins at `start`, of any kind, up to its end-of-image marker.

    This never raises: a file that is cut short ends without that marker. Stray bytes are passed over, as viewers do,
    and show as a gap between one segment's end and the next one's start.
    """
    end = start
    while found := _MARKER.search(content, end):
        start, end = found.span()
        marker, body, coded = content[end - 1], b"", b""
        if marker not in _WITHOUT_BODY:
            end += max(int.from_bytes(content[end : end + 2], "big"), 2)
            if end > len(content):
                return
            body = content[start + 4 : end]
        if marker == SOS:
            following = _MARKER_AFTER_SCAN.search(content, end)
            coded = content[end : following.start() if following else None]
            end += len(coded)
        yield Segment(marker, body, coded, start, end)
        if marker == EOI:
            return


def image_end(content: bytes, start: int = 0) -> int | None:
    """Where the JPEG that begins at `start` ends, or None if it is cut short. What follows is no part of it."""
    return next((segment.end for segment in segments(content, start) if segment.marker == EOI), None)
