"""Writing a PNG exactly as a common library does, so that the file's structure does not point to this tool.

OpenCV writes with its default settings, which are several times faster than Pillow's. Pillow, also with its defaults,
takes what OpenCV cannot write: grey with alpha, gamma or chromaticity tags, a malformed profile, and very long sides.
"""

import io
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

_LIBPNG_LONGEST_SIDE = 1_000_000
_PROFILE_HEADER_BYTES = 132
_END = b"\0\0\0\0IEND\xaeB`\x82"


def encode(array: NDArray[np.uint8], colour_tags: Mapping[str, Any]) -> memoryview:
    """The file's bytes. `array` is (height, width, 1 to 4 channels); for the tags see `colour.tags_of`."""
    suits_opencv = (
        array.shape[2] != 2
        and max(array.shape) <= _LIBPNG_LONGEST_SIDE
        and colour_tags.keys() <= {"icc_profile", "cicp"}
        and ("icc_profile" not in colour_tags or _libpng_accepts(colour_tags["icc_profile"]))
    )
    return (_with_opencv if suits_opencv else _with_pillow)(array, colour_tags)


def head_of(content: memoryview) -> BinaryIO:
    """A file up to where its pixels begin, which is all that opening it reads. `EOFError` if its end is missing."""
    if content[-len(_END) :] != _END:
        raise EOFError("it is cut short")
    *_, (_, start) = _chunks_up_to_pixels(lambda start, size: bytes(content[start : start + size]))
    return io.BytesIO(content[:start])


def read_cicp(file: BinaryIO) -> bytes | None:
    """The content of the cICP chunk, which marks HDR and wide gamut, and which Pillow passes over."""

    def read(start: int, size: int) -> bytes:
        file.seek(start)
        return file.read(size)

    return next((read(start, 4) for header, start in _chunks_up_to_pixels(read) if header == b"\0\0\0\4cICP"), None)


def _chunks_up_to_pixels(read: Callable[[int, int], bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's length and type, as 8 bytes, and where its content starts. `read` takes a start and a size."""
    start = 8
    while len(header := read(start, 8)) == 8:
        yield header, start + 8
        if header[4:] == b"IDAT":
            return
        start += int.from_bytes(header[:4]) + 12  # Length, type and checksum take four bytes each.


def _libpng_accepts(profile: bytes) -> bool:
    return _PROFILE_HEADER_BYTES <= len(profile) == int.from_bytes(profile[:4]) and len(profile) % 4 == 0


def _with_opencv(array: NDArray[np.uint8], tags: Mapping[str, Any]) -> memoryview:
    import cv2

    kinds = {"icc_profile": cv2.IMAGE_METADATA_ICCP, "cicp": cv2.IMAGE_METADATA_CICP}
    to_blue_first = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(array.shape[2])
    done, content = cv2.imencodeWithMetadata(
        ".png",
        array if to_blue_first is None else cv2.cvtColor(array, to_blue_first),
        [kinds[name] for name in tags],
        [np.frombuffer(tag, np.uint8) for tag in tags.values()],
    )
    if not done:  # The image and its tags were checked, so only memory can have failed.
        raise MemoryError
    return content.reshape(-1).data


def _with_pillow(array: NDArray[np.uint8], tags: Mapping[str, Any]) -> memoryview:
    chunks, file = PngImagePlugin.PngInfo(), io.BytesIO()
    if "cicp" in tags:
        chunks.add(b"cICP", tags["cicp"])
    if "gamma" in tags:
        chunks.add(b"gAMA", struct.pack(">I", round(tags["gamma"] * 1e5)))
    if "chromaticity" in tags:
        chunks.add(b"cHRM", struct.pack(">8I", *(round(value * 1e5) for value in tags["chromaticity"])))
    image = Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)
    image.save(file, "PNG", icc_profile=tags.get("icc_profile"), pnginfo=chunks)
    return file.getbuffer()
