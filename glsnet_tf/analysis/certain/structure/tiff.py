"""TIFF files, and the EXIF data of other formats, which is a small TIFF. Both are directories of numbered tags."""

import contextlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glsnet_tf.analysis.certain.structure import metadata
from glsnet_tf.analysis.certain.structure.walk import MOST_PARTS, Walk

_MAKE, _MAKER_NOTE, _USER_COMMENT = 271, 37500, 37510
_CAPTIONS = {270: "ImageDescription", 315: "Artist", 33432: "Copyright", _USER_COMMENT: "UserComment"}
_DIRECTORIES = {330, 34665, 34853, 40965}  # Further images, EXIF, GPS and interoperability.
_LENGTHS_OF = {273: 279, 324: 325, 513: 514}  # The offsets of strips, tiles and a thumbnail, and their lengths' tags.
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}


class Tag(NamedTuple):
    start: int  # Of its value.
    end: int
    dtype: str

    def numbers(self, tiff: bytes) -> list[int]:
        count = min((min(self.end, len(tiff)) - self.start) // int(self.dtype[-1]), MOST_PARTS)
        return np.frombuffer(tiff, self.dtype, count, self.start).tolist() if count > 0 else []


def read(walk: Walk) -> None:
    end = 0
    for directory_end, tags in directories(walk.content):
        end = max(end, directory_end, *(tag.end for tag in tags.values()))
        for offsets, lengths in _LENGTHS_OF.items():
            if offsets in tags and lengths in tags:
                spans = zip(tags[offsets].numbers(walk.content), tags[lengths].numbers(walk.content), strict=False)
                end = max([end, *map(sum, spans)])
    walk.end = end or None


def read_exif(walk: Walk, start: int, end: int) -> None:
    start += 6 * walk.content.startswith(b"Exif\0\0", start)
    exif, tags = walk.content[start:end], dict[int, Tag]()
    with contextlib.suppress(struct.error):  # Editors often leave EXIF data broken.
        for _, more in directories(exif):
            tags = more | tags
    if _MAKE in tags and _MAKER_NOTE in tags:
        walk.camera = exif[tags[_MAKE].start : tags[_MAKE].end].strip(b"\0 ")
    for number, name in _CAPTIONS.items():
        if tag := tags.get(number):
            first = tag.start + 8 * (number == _USER_COMMENT)  # It begins with the name of its encoding.
            text = exif[first : tag.end]
            if metadata.is_odd_caption(text):
                span = start + first, start + first + len(text)
                walk.report("metadata", f"The EXIF field {name} holds", *span, text.removesuffix(b"\0"))


def directories(tiff: bytes) -> Iterator[tuple[int, dict[int, Tag]]]:
    """Where each directory ends, and its tags by number. Raises `struct.error` for one that is cut short."""
    order = "<" if tiff.startswith(b"II") else ">"
    is_big = b"+" in tiff[2:4]
    pointer, counter = (struct.Struct(order + code) for code in ("QQ" if is_big else "IH"))
    entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))
    waiting, seen, work = [*pointer.unpack_from(tiff, pointer.size)], {0}, 0
    while waiting and work < MOST_PARTS:
        if (position := waiting.pop()) in seen or position >= len(tiff):
            continue
        seen.add(position)
        (count,) = counter.unpack_from(tiff, position)
        position, tags = position + counter.size, {}
        for _ in range(min(count, MOST_PARTS)):
            number, kind, length, offset = entry.unpack_from(tiff, position)
            position += entry.size
            if size := _TYPE_BYTES.get(kind):
                start = offset if size * length > pointer.size else position - pointer.size
                tags[number] = Tag(start, start + size * length, f"{order}u{size}")
        yield position + pointer.size, tags
        following = [*pointer.unpack_from(tiff, position)]
        following += [offset for number in _DIRECTORIES & tags.keys() for offset in tags[number].numbers(tiff)]
        waiting += following
        work += count + len(following)
