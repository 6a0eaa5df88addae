"""Telling what some bytes are: a file of a known type, text, or neither."""

import contextlib
import itertools
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pipelines.io import jpeg

MAX_INFLATED_BYTES = 2**28
_INFLATED_AT_ONCE = 2**13  # DEFLATE grows about a thousandfold at most.
_EXCERPT_BYTES = 80
_ZIP_END, _ZIP_END_BYTES = b"PK\5\6", 22


class FileType(NamedTuple):
    name: str
    suffix: str  # For a saved copy. Programs get none that a system would run.
    start: bytes  # Its first bytes, at least two.
    rest: bytes = b""  # A pattern for those that follow. Together they match random bytes at most once in 2³⁰.
    alien: bool = False  # No camera or editor stores one inside an image, and chance gives one at most once in 2⁴⁸.

    def begins(self, content: bytes, offset: int = 0) -> bool:
        after = offset + len(self.start)
        return content.startswith(self.start, offset) and bool(re.compile(self.rest, re.DOTALL).match(content, after))


class Inflater:
    """Yields a zlib or gzip stream's content in pieces of bounded size. It stops quietly at any damage."""

    def __init__(self, parts: Iterable[memoryview]) -> None:
        self._parts = parts
        self.length: int | None = None  # Of the packed stream, once its end has been reached.

    def __iter__(self) -> Iterator[bytes]:
        inflater, taken = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32), 0
        with contextlib.suppress(zlib.error):
            for part in self._parts:
                for start in range(0, len(part), _INFLATED_AT_ONCE):
                    packed = part[start : start + _INFLATED_AT_ONCE]
                    taken += len(packed)
                    yield inflater.decompress(packed)
                    if inflater.eof:
                        self.length = taken - len(inflater.unused_data)
                        return


ZIP = FileType("a ZIP archive", ".zip", b"PK\3\4", rb"[\x0a-\x3f][\0\3]..[\0\x08\x09\x0c\x0e\x5d\x5f\x63]\0", True)
PDF = FileType("a PDF document", ".pdf", b"%PDF-", rb"[12]\.\d", True)
PNG = FileType("a PNG image", ".png", b"\x89PNG\r\n\x1a\n")
JPEG = FileType("a JPEG image", ".jpg", b"\xff\xd8\xff", rb"[\xe0-\xef\xfe]..[ -~]{3}|\xdb\0[\x43\x84\xc5]|\xc0\0\x11")
GZIP = FileType("gzip data", ".gz", b"\x1f\x8b\x08", rb"[\0-\x1f]....[\0\2\4][\0-\x13\xff]")
VIDEO = FileType("an MP4 video or a HEIC image", ".mp4", b"\0\0\0", rb".ftyp")
ZLIB = tuple(FileType("zlib data", ".zlib", start) for start in (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"))
FILE_TYPES = (
    *(ZIP, PDF, PNG, JPEG, GZIP, VIDEO),
    FileType("a RAR archive", ".rar", b"Rar!\x1a\x07", rb"[\0\1]", True),
    FileType("a 7-Zip archive", ".7z", b"7z\xbc\xaf\x27\x1c", rb"\0", True),
    FileType("data encrypted by OpenSSL", ".bin", b"Salted__", alien=True),
    FileType("data encrypted by age", ".age", b"age-encryption.org/", alien=True),
    FileType("a PGP message or a key", ".txt", b"-----BEGIN ", rb"PGP|[A-Z ]*PRIVATE KEY", True),
    FileType("PHP code", ".txt", b"<?php", rb"\s[\s -~]{6}", True),
    FileType("xz data", ".xz", b"\xfd7zXZ\0"),
    FileType("bzip2 data", ".bz2", b"BZh", rb"[1-9]1AY&SY"),
    FileType("Zstandard data", ".zst", b"\x28\xb5\x2f\xfd"),
    FileType("a Linux program", ".bin", b"\x7fELF", rb"[\1\2]{2}"),
    FileType("a Windows program", ".bin", b"MZ", rb"[\x90Px]\0[\1-\3]\0\0\0\x04\0"),
    FileType("a macOS program", ".bin", b"\xcf\xfa\xed\xfe"),
    FileType("an Office document", ".bin", b"\xd0\xcf\x11\xe0\xa1\xb1"),
    FileType("an SQLite database", ".sqlite", b"SQLite format 3"),
    FileType("a GIF image", ".gif", b"GIF8", rb"[79]a"),
    FileType("a BMP image", ".bmp", b"BM", rb"....\0\0\0\0..\0\0[\x0c\x28\x38\x6c\x7c]\0\0\0"),
    FileType("a TIFF image", ".tif", b"II*\0"),
    FileType("a TIFF image", ".tif", b"MM\0*"),
    FileType("a WebP image", ".webp", b"RIFF", rb"....WEBP"),
    FileType("a WAV recording", ".wav", b"RIFF", rb"....WAVE"),
    FileType("an MP3 recording", ".mp3", b"ID3", rb"[\2-\4]\0"),
    FileType("an Ogg recording", ".ogg", b"OggS\0"),
    FileType("a FLAC recording", ".flac", b"fLaC"),
    *ZLIB,
)

# Printable characters in UTF-8. Possessive, so that a long text takes no memory for backtracking.
TEXT = re.compile(rb"(?:[\t\n\r -~]++|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})++")


def file_type(content: bytes, offset: int = 0) -> FileType | None:
    """The type of the file that begins at `offset`."""
    kind = next((kind for kind in FILE_TYPES if kind.begins(content, offset)), None)
    # Two bytes say too little, so a zlib stream must also end with its checksum.
    return None if kind in ZLIB and _deflated_length(content, offset) is None else kind


def alien_files(content: bytes, start: int, end: int) -> list[tuple[int, FileType]]:
    """Where the first file of each alien type begins between two offsets, in order."""
    found = []
    for kind in FILE_TYPES:
        if kind.alien:
            pattern = re.compile(re.escape(kind.start) + b"(?:" + kind.rest + b")", re.DOTALL)
            if (first := content.find(kind.start, start, end)) >= 0 and (match := pattern.search(content, first, end)):
                found.append((match.start(), kind))
    return sorted(found)


def trimmed(content: bytes) -> bytes:
    """A file without whatever follows it, if its type shows where it ends."""
    kind, end = file_type(content), None
    if kind is JPEG:
        end = jpeg.image_end(content)
    elif kind is GZIP or kind in ZLIB:
        end = _deflated_length(content, 0)
    elif kind is PNG and (last := content.find(b"IEND\xaeB`\x82")) > 0:
        end = last + 8
    elif kind is PDF and (last := content.rfind(b"%%EOF")) > 0:
        end = last + 7 - len(content[last + 5 : last + 7].lstrip(b"\r\n"))
    elif kind is ZIP and (last := content.rfind(_ZIP_END)) > 0:
        end = last + _ZIP_END_BYTES  # The last two of these give the length of a comment.
        end += int.from_bytes(content[end - 2 : end], "little")
    return content[:end]


def is_text(content: bytes) -> bool:
    return TEXT.fullmatch(content.strip(b"\0")) is not None


def looks_random(content: bytes) -> bool:
    """Whether its bytes vary as much as those of encrypted or compressed data of this length do."""
    sample = np.frombuffer(content[: 2**16], np.uint8)
    return len(sample) >= 32 and entropy(sample) > 0.87 * math.log2(min(len(sample), 256))


def entropy(symbols: np.ndarray) -> float:
    """-Σ p·log₂ p in bits, where p is each value's share."""
    shares = np.bincount(symbols.ravel()) / symbols.size
    return float(-(shares * np.log2(shares, where=shares > 0, out=np.zeros_like(shares))).sum())


def describe(content: bytes) -> str:
    """Such as `a ZIP archive` or `the text "Meet at noon"`."""
    if kind := file_type(content):
        return kind.name
    if is_text(content):
        return f"the text {quoted(content.strip(bytes(1)))}"
    return "data that looks encrypted or compressed" if looks_random(content) else "data of no known type"


def quoted(text: bytes) -> str:
    """Its beginning, on one line."""
    words = text[:_EXCERPT_BYTES].decode(errors="ignore").split()
    return '"' + " ".join(words) + "..." * (len(text) > _EXCERPT_BYTES) + '"'


def suffix(content: bytes) -> str:
    kind = file_type(content)
    return kind.suffix if kind else ".txt" if is_text(content) else ".bin"


def _deflated_length(content: bytes, offset: int) -> int | None:
    """How many bytes a zlib or gzip stream takes, or None if it is broken or unpacks past the limit."""
    stream = Inflater([memoryview(content)[offset:]])
    sizes = itertools.accumulate(map(len, stream))
    return stream.length if all(size <= MAX_INFLATED_BYTES for size in sizes) else None
