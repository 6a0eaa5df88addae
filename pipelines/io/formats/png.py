"""Writing a PNG. Pillow's writer would take most of a large image's `encode`; this one is many times faster."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of channels.
_UP_FILTER = 2  # Each row minus the row above: nearly free to apply and to undo.
_STRIP_BYTES = 2**20


def write(file: BinaryIO, array: NDArray[np.uint8], colour_tags: Mapping[str, Any]) -> None:
    """`array` is (height, width, 1 to 4 channels). `colour_tags` are named as Pillow reads them."""
    file.write(_SIGNATURE)
    for kind, content in _chunks(array, colour_tags):
        checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
        file.write(struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum))


def _chunks(array: NDArray[np.uint8], tags: Mapping[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    height, width, channels = array.shape
    yield b"IHDR", struct.pack(">2I5B", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    if "icc_profile" in tags:
        yield b"iCCP", b"ICC Profile\0\0" + zlib.compress(tags["icc_profile"])
    elif "srgb" in tags:  # The two may not appear together.
        yield b"sRGB", bytes([tags["srgb"]])
    if "gamma" in tags:
        yield b"gAMA", struct.pack(">I", round(tags["gamma"] * 1e5))
    if len(tags.get("chromaticity", ())) == 8:
        yield b"cHRM", struct.pack(">8I", *(round(value * 1e5) for value in tags["chromaticity"]))

    rows, compressor = array.reshape(height, -1), isal_zlib.compressobj(2)
    strip = max(_STRIP_BYTES // rows.shape[1], 1)
    for top in range(0, height, strip):
        filtered = np.empty((min(strip, height - top), 1 + rows.shape[1]), np.uint8)
        filtered[:, 0], filtered[:, 1:] = _UP_FILTER, rows[top : top + strip]
        filtered[int(top == 0) :, 1:] -= rows[max(top - 1, 0) : top + len(filtered) - 1]
        content = compressor.compress(filtered.data)
        yield b"IDAT", content + compressor.flush() if top + strip >= height else content
    yield b"IEND", b""
