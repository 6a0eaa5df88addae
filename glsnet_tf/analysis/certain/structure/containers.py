"""Where BMP, GIF, PPM, WebP, HEIC and AVIF files end, and the parts of them that readers pass over."""

import io
import itertools
import re
import struct
from collections.abc import Iterator

from glsnet_tf.analysis.certain.structure import metadata, tiff
from glsnet_tf.analysis.certain.structure.walk import MOST_PARTS, Walk
from pipelines.io.formats import heif

_BMP_UNPACKED = (0, 3, 6)  # Kinds of compression that are none.
_GIF_IMAGE, _GIF_EXTENSION, _GIF_END, _GIF_COMMENT, _GIF_APPLICATION = 0x2C, 0x21, 0x3B, 0xFE, 0xFF
_GIF_APPLICATIONS = re.compile(rb"NETSCAPE|ANIMEXTS|XMP Data|ICCRGBG1|ImageMagick|MGK|C2PA")
_PPM_FIELD = re.compile(rb"(?:\s|#[^\r\n]*+)++(\d{1,10})")
_WEBP_PIXELS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")
_WEBP_OTHERS = (b"VP8X", b"ANIM", b"ICCP", b"XMP ", b"XMP\0", b"PSAI", b"C2PA")
_HEIF_BOXES = re.compile(rb"ftyp|meta|mdat|mini|moo[vf]|mfra|uuid|wide|udta|free|skip|mpvd|sefd")


def read_bmp(walk: Walk) -> None:
    start, header_size = struct.unpack_from("<2I", walk.content, 10)
    if header_size == 12:
        width, height, bits = struct.unpack_from("<2H2xH", walk.content, 18)
        compression = size = colours = 0
    else:
        width, height, bits, compression, size, colours = struct.unpack_from("<2i2xH2I8xI", walk.content, 18)
    if compression in _BMP_UNPACKED:
        size = (abs(width) * bits + 31) // 32 * 4 * abs(height)
    profile, profile_size = struct.unpack_from("<2I", walk.content, 126) if header_size == 124 else (0, 0)
    walk.end = max(start + size, 14 + profile + profile_size) if size else None
    if not profile_size:  # Colour masks or a palette follow the header.
        table = 4 * max(colours, 2**bits if bits <= 8 else 4 * bool(compression))
        walk.report_stray("Between the header and the pixels lies", 14 + header_size + table, start)


def read_gif(walk: Walk) -> None:
    content = walk.content
    position = 13 + _gif_palette_bytes(content[10])
    for _ in range(MOST_PARTS):
        start, kind = position, content[position]
        if kind not in (_GIF_IMAGE, _GIF_EXTENSION):
            walk.end = position + (kind == _GIF_END)
            return
        position += 11 + _gif_palette_bytes(content[start + 9]) if kind == _GIF_IMAGE else 2
        label, text = content[start + 1] if kind == _GIF_EXTENSION else None, bytearray()
        while length := content[position]:
            if label in (_GIF_COMMENT, _GIF_APPLICATION):
                text += content[position + 1 : position + 1 + length]
            position += 1 + length
        position += 1
        if label == _GIF_COMMENT and metadata.is_odd_comment(bytes(text)):
            walk.report("metadata", "A comment holds", start, position, bytes(text))
        elif (
            label == _GIF_APPLICATION
            and not _GIF_APPLICATIONS.match(text)
            and metadata.is_odd_comment(bytes(text[11:]))
        ):
            walk.report("metadata", "An unknown extension holds", start, position, bytes(text[11:]))


def _gif_palette_bytes(flags: int) -> int:
    return 3 * 2 ** (1 + (flags & 7)) if flags & 0x80 else 0


def read_ppm(walk: Walk) -> None:
    kind, position, fields = walk.content[1:2], 2, list[int]()
    while len(fields) < (2 if kind == b"4" else 3) and (field := _PPM_FIELD.match(walk.content, position)):
        fields.append(int(field[1]))
        position = field.end()
    if kind == b"4":
        walk.end = position + 1 + (fields[0] + 7) // 8 * fields[1]
    elif kind in b"56":
        walk.end = position + 1 + fields[0] * fields[1] * (3 if kind == b"6" else 1) * (2 if fields[2] > 255 else 1)
    elif kind in b"123" and (numbers := re.compile(rb"(?:[\s\d]++|#[^\r\n]*+)++").match(walk.content, position)):
        walk.end = numbers.end()


def read_webp(walk: Walk) -> None:
    position, end = 12, 8 + int.from_bytes(walk.content[4:8], "little")
    walk.end = end
    for _ in range(MOST_PARTS):
        if position + 8 > end:
            return
        kind, length = struct.unpack_from("<4sI", walk.content, position)
        start, stop = position + 8, position + 8 + length
        if stop > end:
            walk.report_stray("After the last chunk lies", position, end)
        elif kind == b"EXIF":
            tiff.read_exif(walk, start, stop)
        elif kind not in _WEBP_PIXELS + _WEBP_OTHERS:
            walk.report_stray(f"The unknown chunk {kind.decode('latin-1')} holds", start, stop)
        position = stop + length % 2


def read_heif(walk: Walk) -> None:
    last = position = 0
    for kind, start, stop in known_boxes(walk.content, 0, _HEIF_BOXES):
        if kind in (b"free", b"skip") and metadata.is_odd_comment(walk.content[start:stop]):
            walk.report("stray-data", "A box of free space holds", start, stop)
        last, position = position, stop
    # A size of zero means the rest of the file, and so does not show where the image ends.
    if any(walk.content[last : last + 4]) and not _HEIF_BOXES.match(walk.content[position + 4 : position + 8]):
        walk.end = position


def known_boxes(content: bytes, start: int, kinds: re.Pattern[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """The boxes from `start` on, up to the first of another kind. MP4, HEIC and AVIF files are rows of these."""
    boxes = itertools.islice(heif.boxes(io.BytesIO(content), start, len(content)), MOST_PARTS)
    return itertools.takewhile(lambda box: kinds.fullmatch(box[0]), boxes)
