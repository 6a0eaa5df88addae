"""Decoding an image file of any supported format into 8-bit samples, or saying why that is not possible."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.io.formats import LOSSY, SIGNATURE_BYTES, colour, heif, identify, png

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import TiffImageFile

MAX_PIXELS = 250_000_000
MAX_METADATA_BYTES = 64 * 2**20
_STRIP_PIXELS = 2**17
_GREY_MODES = ("1", "L", "LA", "La", "I")
_DECODING_ERRORS = OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, OverflowError, struct.error

# Pillow's own guards are process-wide. They would refuse 200 MP phone photos, and PNGs with a large profile or XMP.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_METADATA_BYTES)


@dataclass(frozen=True)
class Decoded:
    array: NDArray[np.uint8]  # (height, width, 1 to 4 channels), with any alpha last.
    info: dict[Any, Any]  # Pillow's metadata.
    cicp: bytes | None
    orientation: int  # The EXIF tag, from 1 to 8.
    is_upright: bool  # The decoder has applied that tag already.
    from_palette: bool
    lossy: bool
    changes: tuple[str, ...]


def check_size(name: str, pixel_count: int) -> None:
    if pixel_count > MAX_PIXELS:
        raise _too_large(name)


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises for a bad file into one line."""
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except _DECODING_ERRORS as error:
        detail = " ".join(str(error).split())
        if "MAX_TEXT" in detail:
            raise StegoError(f"{name} has over {MAX_METADATA_BYTES // 2**20} MiB of metadata. Remove it.") from error
        if "out of memory" in detail.lower():
            raise MemoryError from error
        cause = getattr(error, "strerror", None) or f"the file is damaged ({detail})"
        raise StegoError(f"Cannot read {name}: {cause}.") from error


def decode(file: BinaryIO, name: str) -> Decoded:
    """The first frame of a file. Call this inside `naming_failures`."""
    start = file.read(SIGNATURE_BYTES)
    kind = identify(start)
    if kind is None:
        raise StegoError(f"{name} is not an image. Use PNG, JPEG, HEIC, WebP, AVIF, TIFF, BMP, GIF or PGM.")
    if not file.seekable():
        file = io.BytesIO(start + file.read())
    with _open(file, kind, name) as image:
        check_size(name, image.width * image.height)
        cicp = None
        if kind == "PNG":
            cicp = png.read_cicp(file)
        elif kind in ("AVIF", "HEIF") and not image.info.get("icc_profile"):
            cicp = heif.read_cicp(file)
        return _decoded(image, cicp, name)


def small_luma(jpeg: StrPath | bytes, name: str, pixel_count: int) -> NDArray[np.uint8]:
    """A JPEG's luma, which the decoder reduces up to eightfold as long as `pixel_count` pixels are left."""
    with naming_failures(name), io.BytesIO(jpeg) if isinstance(jpeg, bytes) else open(jpeg, "rb") as file:
        image = _open(file, "JPEG", name)
        check_size(name, image.width * image.height)
        scale = math.sqrt(pixel_count / (image.width * image.height))
        image.draft("L", (math.ceil(scale * image.width), math.ceil(scale * image.height)))
        return np.asarray(image.convert("L"))


def _too_large(name: str) -> StegoError:
    return StegoError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Use a smaller image.")


def _open(file: BinaryIO, kind: str, name: str) -> ImageFile.ImageFile:
    if kind == "PNG":  # `Image.open` would first import four other readers.
        file.seek(0)
        return PngImagePlugin.PngImageFile(file)
    if kind in ("AVIF", "HEIF"):
        heif.check_whole(file)
    if kind == "HEIF":
        import pillow_heif  # Slow to import, and rarely needed.

        pillow_heif.register_heif_opener()
    try:
        image = Image.open(file, formats=(kind,))
    except UnidentifiedImageError as error:
        raise StegoError(
            f"Cannot read {name}: it is damaged, or a kind of {kind} that is not supported. Save it again as PNG."
        ) from error
    if kind == "JPEG":  # libjpeg cannot pause within arithmetic coding, so it is given the whole picture at once.
        most = 4 * image.width * image.height + MAX_METADATA_BYTES
        image.decodermaxblock = min(file.seek(0, io.SEEK_END), most)
    if kind == "TIFF":
        from pipelines.io.formats import tiff

        return tiff.reopened_if_planar(cast("TiffImageFile", image), file)
    return image


def _decoded(image: ImageFile.ImageFile, cicp: bytes | None, name: str) -> Decoded:
    # How samples are stored shows only before loading: Pillow narrows 16-bit colour without a trace.
    arguments = image.tile[0].args if image.tile else image.mode
    stored = str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
    changes = []
    if getattr(image, "is_animated", False):
        changes.append("only the first of its frames is used")
    if ";16" in stored or image.mode.startswith("I") or image.info.get("bit_depth", 8) > 8:
        changes.append("its samples are scaled to 8 bits")
    if image.mode == "F":
        raise StegoError(f"{name} has floating-point samples. Save it with 8 or 16 bits first.")
    if stored in ("L;2", "L;4") and image.info.get("transparency", 255) < 2 ** int(stored[-1]):
        # Pillow 12 stretches such samples to 8 bits, but not the value that marks them transparent.
        image.info["transparency"] *= 255 // (2 ** int(stored[-1]) - 1)
    # Loading turns a TIFF upright and removes its tag, whereas a PNG's tag may come after the pixels.
    is_tiff = image.format == "TIFF"
    if not is_tiff:
        image.load()
    orientation = _orientation(image)
    image.load()

    if image.mode.startswith("I"):
        array = _narrow_grey(image, name)
    elif image.mode in ("CMYK", "LAB"):
        changes.append(f"converted from {image.mode} to RGB")
        array = np.asarray(colour.with_profile_applied(image, image.info.get("icc_profile")))
    else:
        mode = "L" if image.mode in _GREY_MODES or stored.startswith("LA") else "RGB"
        array = _to_array(image, mode + "A" * image.has_transparency_data)
    lossy = image.format in (*LOSSY, "MPO")
    return Decoded(array, image.info, cicp, orientation, is_tiff, image.mode == "P", lossy, tuple(changes))


def _orientation(image: Image.Image) -> int:
    """Only this one tag is read, so faults in the rest of the EXIF data do not matter."""
    try:
        tag = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, IndexError, struct.error):  # Viewers show such a file as it is stored.
        return 1
    return tag if 1 <= tag <= 8 else 1


def _to_array(image: Image.Image, mode: str) -> NDArray[np.uint8]:
    """Copied in strips, because Pillow would make two more copies of a whole image."""
    array = np.empty((image.height, image.width, len(mode)), np.uint8)
    rows = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        array[top : top + rows] = np.atleast_3d(np.asarray(strip if strip.mode == mode else strip.convert(mode)))
    return array


def _narrow_grey(image: Image.Image, name: str) -> NDArray[np.uint8]:
    """Scale grey of 12 or 16 bits, which Pillow's `convert` would clip to white."""
    wide, black, white = np.asarray(image), 0, 65535
    if wide.min() < 0 or wide.max() > 65535:
        raise StegoError(f"{name} has signed or 32-bit samples. Save it with 8 or 16 bits first.")
    if image.format == "TIFF":
        from pipelines.io.formats import tiff

        black, white = tiff.black_and_white(cast("TiffImageFile", image))
    grey = np.rint(255 * (np.arange(65536) - black) / (white - black)).clip(0, 255).astype(np.uint8)[wide]
    if "transparency" in image.info:
        return np.dstack([grey, (wide != image.info["transparency"]) * np.uint8(255)])
    return grey[..., None]
