"""From a file to a `Jpeg`, or to an error that names the cause."""

import io
import itertools
import os
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.jpeg.decoding import decode
from pipelines.io.jpeg.grid import Grid
from pipelines.io.jpeg.headers import Headers, UnsupportedError
from pipelines.io.jpeg.image import Component, Jpeg
from pipelines.io.jpeg.markers import APP0, APP1, APP2, APP14, EOI, SIGNATURE, SOS, Segment, segments

_JFIF, _EXIF, _PROFILE, _ADOBE = (APP0, b"JFIF\0"), (APP1, b"Exif\0\0"), (APP2, b"ICC_PROFILE\0"), (APP14, b"Adobe")
_ORIENTATION_TAG, _SHORT, _LONG = 0x0112, 3, 4
_FIRST_BYTES, _MOST_BYTES = 2**17, 2**29
_MOST_SEGMENTS = 2**14  # Cameras write a few hundred at most, and each takes far more memory than its two bytes.


class UnusualJpegError(StegoError):
    """A valid JPEG whose coefficients this codec does not read. Its pixels may still be readable."""


def read(source: StrPath | bytes, name: str | None = None) -> Jpeg:
    """Read a file, or its content. Of a file with several images, such as a phone's, this is the first."""
    if not isinstance(source, str | os.PathLike | bytes):
        raise StegoError(f"A JPEG must be a path or bytes, not {type(source).__name__}.")
    name = name or ("The image" if isinstance(source, bytes) else os.fspath(source))
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            parts = _read_segments(file, name)
        return _parse(parts, name)
    except OSError as error:
        raise StegoError(f"Cannot read {name}: {error.strerror or error}.") from error
    except UnsupportedError as error:
        raise UnusualJpegError(f"{name} is {error}. Save it as an ordinary JPEG or as a PNG first.") from error
    except EOFError as error:
        raise StegoError(f"{name} is damaged: part of the picture is missing.") from error
    except ValueError as error:
        raise StegoError(f"{name} is damaged: {error}.") from error


def _read_segments(file: BinaryIO, name: str) -> list[Segment]:
    """Read in growing steps until the image ends, since a video or an archive of any size may follow it."""
    content, wanted = file.read(len(SIGNATURE)), _FIRST_BYTES
    if content != SIGNATURE:
        raise StegoError(f"{name} is not a JPEG.")
    while wanted <= _MOST_BYTES:
        content += file.read(wanted - len(content))
        parts = list(itertools.islice(segments(content), _MOST_SEGMENTS + 1))
        if len(parts) > _MOST_SEGMENTS:
            raise UnsupportedError(f"a JPEG with over {_MOST_SEGMENTS} segments")
        if len(content) < wanted or (parts and parts[-1].marker == EOI):
            return parts
        wanted *= 4
    raise UnsupportedError(f"a JPEG of over {_MOST_BYTES >> 20} MB")


def _parse(parts: Sequence[Segment], name: str) -> Jpeg:
    headers = Headers(parts)
    if headers.height * headers.width > images.MAX_PIXELS:
        raise StegoError(f"{name} has more than {images.MAX_PIXELS // 10**6} megapixels. Use a smaller image.")
    if _is_rgb(parts, headers.identifiers):
        raise UnsupportedError("a JPEG in RGB, which has no luma")
    coded = [part.coded for part in parts if part.marker == SOS]
    # A block takes at least one bit, so a short file cannot make us reserve much memory.
    if 8 * sum(map(len, coded)) < headers.height * headers.width // 64:
        raise EOFError

    grid = Grid(headers.height, headers.width, headers.samplings)
    flat = np.zeros(grid.size, np.int16)
    for scan, blocks in zip(headers.scans, coded, strict=True):
        decode(scan, blocks, grid, flat)
    components = []
    for index, (identifier, sampling) in enumerate(zip(headers.identifiers, headers.samplings, strict=True)):
        coefficients, margins = grid.split(flat, index)
        components.append(Component(coefficients, headers.tables[index], identifier, sampling, margins))

    orientation = _orientation(_first_body(parts, _EXIF).removeprefix(_EXIF[1]))
    scans = headers.scans if headers.whole else headers.sequential_scans()
    metadata = tuple(_kept_metadata(parts, orientation))
    return Jpeg(headers.height, headers.width, tuple(components), orientation, metadata, tuple(scans))


def _bodies(parts: Sequence[Segment], kind: tuple[int, bytes]) -> Iterator[bytes]:
    return (part.body for part in parts if part.marker == kind[0] and part.body.startswith(kind[1]))


def _first_body(parts: Sequence[Segment], kind: tuple[int, bytes]) -> bytes:
    return next(_bodies(parts, kind), b"")


def _is_rgb(parts: Sequence[Segment], identifiers: list[int]) -> bool:
    """As libjpeg decides it."""
    if len(identifiers) != 3 or _first_body(parts, _JFIF):
        return False
    transform = _first_body(parts, _ADOBE)[11:12]
    return transform == b"\0" if transform else bytes(identifiers) == b"RGB"


def _kept_metadata(parts: Sequence[Segment], orientation: int) -> Iterator[Segment]:
    """What says how to show the picture. The rest can be private, or a preview that shows the unchanged cover."""
    if len(jfif := _first_body(parts, _JFIF)) >= 12:
        yield Segment(APP0, jfif[:12] + bytes(2))  # The last two give a thumbnail's size.
    if orientation != 1:
        tiff = struct.pack(">2sHIHHHIH2xI", b"MM", 42, 8, 1, _ORIENTATION_TAG, _SHORT, 1, orientation, 0)
        yield Segment(APP1, _EXIF[1] + tiff)
    yield from (Segment(APP2, body) for body in _bodies(parts, _PROFILE))
    if adobe := _first_body(parts, _ADOBE):
        yield Segment(APP14, adobe[:12])


def _orientation(tiff: bytes) -> int:
    """Only this tag is looked at, so faults elsewhere in the EXIF data do not matter."""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
        for index in range(struct.unpack_from(f"{order}H", tiff, directory)[0]):
            tag, kind, field = struct.unpack_from(f"{order}HH4x4s", tiff, directory + 2 + 12 * index)
            if tag == _ORIENTATION_TAG and kind in (_SHORT, _LONG):
                (value,) = struct.unpack_from(order + ("H" if kind == _SHORT else "I"), field)
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1
