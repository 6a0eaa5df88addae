"""A JPEG's segments, and whether its last scan is longer than its blocks need."""

import contextlib
import itertools
import re
import string
import struct
from collections import defaultdict

import numpy as np

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.certain.structure import metadata, tiff
from glsnet_tf.analysis.certain.structure.walk import MOST_PARTS, Walk
from pipelines.errors import StegoError
from pipelines.io import jpeg
from pipelines.io.jpeg import Segment
from pipelines.io.jpeg.image import Scan
from pipelines.io.jpeg.markers import APP0, APP1, APP2, COM, EOI, SOF0, SOF1, SOS

# How the segments of standards, editors and cameras begin. Some are continued in further ones with the same marker.
_ORDINARY = re.compile(
    rb"JF(?:IF|XX)\0|Exif\0|http://ns\.|XMP\0|ICC_PROFILE\0|MPF\0|FPXR\0|urn:iso:|JP.{10}jumb|Photoshop 3|Adobe|Ducky"
    rb"|AROT\0|AVI1|(?:II|MM).{4}HEAP|Meta\0|META\0|RMETA\0|Stim\0|_JPSJPS_|EPPIM\0|SPIFF\0|HDR_RI|Ocad|QVCI|PARROT"
    rb"|GoPro\0|PENTAX|HUAWEI|MMIMETA|.Qualcomm|TDHD|DTAT|Media Jukebox"
    rb"|OLYMPUS|\[picture info|samsungunique|ssuniqueid"
    rb"|II\*\0|MM\0\*|<\?xpacket",  # ImageMagick copies EXIF and XMP from other formats without a name.
    re.DOTALL,
)
_CONTINUED = re.compile(rb"SCALADO\0|FLIR\0|....IJPEG\0|\xaa\x55|(?:QVGA\0|BGTH)?\xff\xd8\xff", re.DOTALL)
_PROFILE, _PROFILE_PREFIX_BYTES = b"ICC_PROFILE\0", 14
_MP_ENTRIES = 0xB002
_END = b"\xff\xd9"
_AFTER_BLOCKS = "Between the last block and the end marker lies"
_SHORTEST_TAIL = 24
_SPARE_CAMERA_BYTES = 2048  # Their encoders empty a buffer at the end.


def read(walk: Walk) -> None:
    parts = list(itertools.islice(jpeg.segments(walk.content), MOST_PARTS))
    scans = [part for part in parts if part.marker == SOS]
    for part in parts:
        if part.marker == APP1 and part.body.startswith(b"Exif\0"):
            tiff.read_exif(walk, part.start + 4, part.end)
        elif part.marker == APP2 and part.body.startswith(b"MPF\0"):
            walk.extra_images = _listed_sizes(part.body[4:])[1:]
    walk.xmp = b"".join(part.body for part in parts if part.marker == APP1 and part.body.startswith(b"http://ns."))
    if not scans:
        return
    if parts[-1].marker == EOI:
        walk.end, walk.coded = parts[-1].end, range(scans[0].start, scans[-1].end)
    parts = _read_scan_end(walk, parts, parts.index(scans[0]))
    for before, after in itertools.pairwise(parts):
        walk.report_stray("Between two segments lies", before.end, after.start)
    _read_profile(walk, [part for part in parts if part.marker == APP2 and part.body.startswith(_PROFILE)])
    _read_unknown_segments(walk, parts)


def _listed_sizes(index: bytes) -> list[int]:
    """The size of each image in a multi-picture file, whose index is a TIFF directory (CIPA DC-007)."""
    with contextlib.suppress(struct.error, KeyError, StopIteration):
        entries = next(tiff.directories(index))[1][_MP_ENTRIES]
        return entries._replace(dtype=entries.dtype[0] + "u4").numbers(index)[1::4]
    return []


def _read_profile(walk: Walk, parts: list[Segment]) -> None:
    profile = b"".join(part.body[_PROFILE_PREFIX_BYTES:] for part in parts)
    surplus = profile[int.from_bytes(profile[:4]) :] if profile[36:40] == b"acsp" else profile
    if metadata.is_odd_comment(surplus):
        walk.report(
            "metadata", "In place of a colour profile, or after it, lies", parts[0].start, parts[-1].end, surplus
        )


def _read_unknown_segments(walk: Walk, parts: list[Segment]) -> None:
    """A payload too long for one segment is split, so those with the same marker are taken together."""
    unknown: dict[int, list[Segment]] = defaultdict(list)
    for part in parts:
        if part.marker == COM:
            if metadata.is_odd_comment(part.body) and not _is_preview(walk, part.body):
                unknown[COM].append(part)
        elif APP0 <= part.marker < APP0 + 16 and not _ORDINARY.match(part.body):
            unknown[part.marker].append(part)
    for marker, group in unknown.items():
        content = b"".join(part.body for part in group)
        span = group[0].start + 4, group[-1].end
        if marker != COM:
            if _is_odd_segment(walk, content) and not _is_preview(walk, content):
                walk.report("metadata", f"An unknown APP{marker - APP0} segment holds", *span, content)
        # Editors copy a picture's caption into the comment.
        elif not any(part.marker != COM and content.rstrip(b"\0") in part.body for part in parts):
            walk.report("metadata", "A comment holds", *span, content)


def _is_odd_segment(walk: Walk, content: bytes) -> bool:
    name, _, rest = content.partition(b"\0")
    body = rest if len(name) < 32 and rest and payloads.is_text(name) else content
    if walk.camera is not None and payloads.is_text(body) and re.search(rb"[=:]\s*\"?-?\d", body):
        return False  # Its settings.
    return metadata.is_odd_comment(content) or metadata.is_odd_comment(body)


def _is_preview(walk: Walk, content: bytes) -> bool:
    """Cameras spread previews and sensor data over segments. In a JPEG's blocks, a zero follows every 0xFF."""
    is_coded = content.count(b"\xff\0") > 0.7 * content.count(b"\xff") > 10
    is_named = _CONTINUED.match(content) is not None
    return (is_named or is_coded) if walk.camera is not None else is_named and not content.startswith(b"\xff\xd8")


def _read_scan_end(walk: Walk, parts: list[Segment], index: int) -> list[Segment]:
    """Decoders stop after the last block, so a payload can lie before the end marker. Returns the true segments."""
    scan, later = parts[index], parts[index + 1 :]
    frame = next((part.body for part in parts[:index] if part.marker in (SOF0, SOF1)), b"")
    is_only_scan = frame[5:6] == scan.body[:1]  # Each of these is a number of components.
    if not is_only_scan or scan.end == len(walk.content):
        _read_last_scan(walk, next(part for part in reversed(parts) if part.marker == SOS))
        return parts
    # Random bytes there look like segments, but not like a proper row of them.
    is_astray = parts[-1].marker != EOI or any(
        not (APP0 <= part.marker <= COM) or part.end != following.start for part, following in itertools.pairwise(later)
    )
    try:
        image = jpeg.read(walk.content[: scan.end] + _END) if is_astray else walk.suspect.jpeg
    except StegoError:
        image = None
    if image is None:
        walk.coded = range(0)
        return parts
    start, end = scan.end - len(scan.coded) + _needed_bytes(image.scans[0], scan.coded), scan.end
    if is_astray:
        start, end = min(start, end), max(walk.content.rfind(_END), end)
        walk.end, parts = end + len(_END), parts[: index + 1]
    walk.coded, rest = range(scan.start, start), walk.content[start:end]
    if walk.camera is None or is_astray or len(rest) > _SPARE_CAMERA_BYTES or payloads.is_text(rest):
        walk.report_stray(_AFTER_BLOCKS, start, end)
    return parts


def _read_last_scan(walk: Walk, scan: Segment) -> None:
    """Search the last scan for files, and for text at its end, as we do not know where its blocks stop."""
    walk.coded = range(walk.coded.start, scan.start)
    tail = scan.coded[len(scan.coded.rstrip(string.printable.encode())) :]
    if len(tail) >= _SHORTEST_TAIL and len(set(tail)) >= _SHORTEST_TAIL // 2 and b" " in tail:
        walk.report_stray(_AFTER_BLOCKS, scan.end - len(tail), scan.end)


def _needed_bytes(scan: Scan, coded: bytes) -> int:
    """How much of `coded` the blocks take; with restart markers, at most this much."""
    bits = 0
    for slot, table in scan.tables.items():
        symbols = np.frombuffer(table[16:], np.uint8)
        lengths = np.repeat(np.arange(1, 17), list(table[:16]))  # Each code is followed by `symbol & 15` plain bits.
        bits += int(scan.counts[slot, symbols] @ (lengths + (symbols & 15)))
    stream = np.frombuffer(coded, np.uint8)
    marks = np.flatnonzero(stream[:-1] == 0xFF)
    stuffed = marks[stream[marks + 1] == 0]  # A zero is put after each 0xFF of the blocks.
    # The other marks are restart markers, which take two bytes, and up to one more to round up.
    needed = -(-bits // 8) + 3 * (len(marks) - len(stuffed)) * bool(scan.restart_interval)
    return needed + int(np.searchsorted(stuffed - np.arange(len(stuffed)), needed))
