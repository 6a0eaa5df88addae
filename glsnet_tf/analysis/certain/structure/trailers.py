"""What follows an image's end. Cameras put previews, gain maps, videos and notes there; the rest is a finding."""

import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.certain.structure.containers import known_boxes
from glsnet_tf.analysis.certain.structure.walk import PADDING, Walk
from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.formats.reading import naming_failures
from pipelines.io.jpeg.markers import EOI, SIGNATURE, SOS

_MOST_PIECES, _MOST_SEGMENTS, _MOST_TRAILERS = 64, 1024, 4
_LEAST_BYTES = 4  # Fewer are what a careless upload or download adds.
_LEAST_PADDING = 16  # A shorter run may be the start of the payload.
_JPEG_START = re.compile(rb"\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]")  # Minolta and Sony overwrite the byte before.
_SECTOR = 512
_PIECE_HEADER_BYTES, _FOOTER_BYTES = 64, 2**16
# What marks a gain map or a depth map, in its own header.
_MAP = re.compile(rb"hdrgm|HDRGainMap|urn:iso:std:iso:ts:21496|apple\.com/(?:pixeldatainfo|depthData)")
_MOTION = re.compile(rb"MotionPhoto|MicroVideo|LivePhoto")
_VIDEO_BOX = re.compile(rb"ftyp|moo[vf]|mdat|mfra|free|skip|wide|uuid|meta|udta|sefd")
# Trailers that name themselves at both ends, or at their end: Canon's, AFCP, and those of several editors and phones.
_SIGNED = (
    (b"CANON OPTIONAL DATA\0", rb"CANON OPTIONAL DATA\0.{42}\xff\xd9"),
    (b"AXS", rb"AXS[!*].{8}"),
    (b"", rb"cbipcbbl|\xa1\xb2\xc3\xd4\Z|\0{6}/NIKON APP|8db42d694ccc418790edff439fe026bf"),
    (b"", rb"cameralbum!.{0,32}|\]\0?jxrs.{4}"),
)
_LEAST_LIKENESS = 0.8


def read(walk: Walk, position: int) -> None:
    """Pass over each ordinary piece, and report what lies between and after them."""
    if position == len(walk.content):
        return
    pieces = [*_pictures(walk, position), *_video(walk, position), *_samsung_notes(walk.content, position)]
    for start, end in sorted(pieces):
        # An archive can hold a picture that looks like a preview.
        is_archive = payloads.file_type(walk.content, position) in (payloads.ZIP, payloads.PDF)
        if is_archive and position + len(payloads.trimmed(walk.content[position:])) > start:
            continue
        _read_gap(walk, position, start)
        position = max(position, end)
    _read_unknown(walk, position, len(walk.content))


def _pictures(walk: Walk, position: int) -> Iterator[tuple[int, int]]:
    """The spans of further JPEGs that belong to the main one."""
    if walk.suspect.format != "JPEG":
        return
    listed = walk.extra_images.copy()
    for _ in range(_MOST_PIECES):
        if not (found := _JPEG_START.search(walk.content, position + 1)):
            return
        start, position = found.start() - 1, found.end()
        parts = list(itertools.islice(jpeg.segments(walk.content, position - 2), _MOST_SEGMENTS))
        if not parts or parts[-1].marker != EOI or not any(part.marker == SOS for part in parts):
            continue
        position = parts[-1].end
        size = next((size for size in listed if 0 <= size - (position - start) < 2 * _SECTOR), None)
        if size is not None:
            listed.remove(size)
            yield start, position
        elif (
            b'Length="%d"' % (position - start) in walk.xmp  # Google's list of the file's parts.
            or _MAP.search(b"".join(part.body for part in parts))
            or _is_preview(walk, start, position)
        ):
            yield start, position


def _is_preview(walk: Walk, start: int, end: int) -> bool:
    """Whether it is a smaller copy of the main picture, perhaps turned, or with black bars."""
    try:
        main = walk.suspect.pixels
        with (
            naming_failures(""),
            Image.open(io.BytesIO(b"\xff" + walk.content[start + 1 : end]), formats=["JPEG"]) as copy,
        ):
            if copy.width * copy.height >= main.shape[0] * main.shape[1]:
                return False
            copy.draft("L", (64, 64))
            grey = copy.convert("L")
    except StegoError:
        return False
    step = max(min(main.shape[:2]) // 256, 1)
    small = images.to_pillow(main[::step, ::step]).convert("L")
    for turned in (small.rotate(angle, expand=True) for angle in (0, 90, 180, 270)):
        pair = (image.resize((12, 12), Image.Resampling.BOX) for image in (turned, ImageOps.fit(grey, turned.size)))
        first, second = (cells - cells.mean() for cells in (np.asarray(image).ravel() for image in pair))
        if first @ second > _LEAST_LIKENESS * np.linalg.norm(first) * np.linalg.norm(second):
            return True
    return False


def _video(walk: Walk, position: int) -> Iterator[tuple[int, int]]:
    """The span of a motion photo's video, which its XMP announces, or Huawei's note after it."""
    content = walk.content
    is_announced = _MOTION.search(walk.xmp) or b"LIVE_" in content[-64:]
    if is_announced and (start := content.find(b"ftyp", position + 4) - 4) > 0:
        stops = (stop for _, _, stop in known_boxes(content, start, _VIDEO_BOX) if stop <= len(content))
        end = max(stops, default=start)
        yield start, len(content) if b"LIVE_" in content[end:][-64:] and len(content) - end <= 64 else end


def _samsung_notes(content: bytes, position: int) -> Iterator[tuple[int, int]]:
    """Samsung's trailer ends with a directory, whose entries say how far before it their data starts."""
    footer = content.rfind(b"\0\0SEFT", position) - 2
    directory = footer - int.from_bytes(content[footer : footer + 4], "little")
    if position <= directory <= footer - 24 and content.startswith(b"SEFH", directory):
        distances = np.frombuffer(content, "<u4", (footer - directory) // 4 - 3, directory + 12)[1::3]
        yield directory - int(distances.max()), footer + 8


def _read_gap(walk: Walk, start: int, end: int) -> None:
    """A few numbers before a file are only its header."""
    gap = walk.content[start:end]
    if len(gap) > _PIECE_HEADER_BYTES or payloads.is_text(gap) or payloads.looks_random(gap):
        _read_unknown(walk, start, end)


def _read_unknown(walk: Walk, start: int, end: int, trailers_left: int = _MOST_TRAILERS) -> None:
    content = walk.content[start:end]
    if len(content.strip(PADDING + b"\r\n ")) < _LEAST_BYTES:
        return
    padding = len(content) - len(content.lstrip(PADDING))
    # A file's own first bytes may look like padding.
    first = next((at for at in range(max(padding - 3, 0), padding + 1) if payloads.file_type(content, at)), None)
    if first is None and trailers_left and (length := _makers_length(walk, content, end)):
        walk.unchecked.append(
            f"The {length:,} bytes from byte {start:,} were only searched for archives: a camera or editor left them."
        )
        _read_unknown(walk, start + length, end, trailers_left - 1)
        return
    start += first if first is not None else padding if padding >= _LEAST_PADDING else 0
    if first is None and (inner := payloads.alien_files(walk.content, start, end)):
        _read_gap(walk, start, inner[0][0])
        start = inner[0][0]
    walk.report("appended-data", "After the image's end lies", start, end)


def _makers_length(walk: Walk, content: bytes, end: int) -> int:
    """How much of `content`, which ends at `end` in the file, is a trailer in a maker's own format, or a leftover."""
    for header, footer in _SIGNED:
        first = len(header) or max(len(content) - _FOOTER_BYTES, 0)
        if content.startswith(header) and (found := re.compile(footer, re.DOTALL).search(content, first)):
            return found.end()
    if walk.camera is None or payloads.is_text(content):
        return 0
    # Some cameras write whole sectors, with whatever their memory or the card held before.
    if end % _SECTOR == 0:
        return len(content)
    if walk.camera == b"BlackBerry" and 0 < int.from_bytes(content[:4]) <= len(content):
        return int.from_bytes(content[:4])
    # The depth data of HTC's twin cameras, which the second camera's picture follows.
    return len(content) if walk.camera == b"HTC" and walk.content.startswith(SIGNATURE, end) else 0
