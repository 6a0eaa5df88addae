"""Image files to uint8 arrays and back."""

import contextlib
import io
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from pipelines.errors import StegoError
from pipelines.io.formats import png
from pipelines.io.files import StrPath, atomic_write, check_output
from pipelines.terminal import notices

Pixels: TypeAlias = NDArray[np.uint8]
ImageSource: TypeAlias = Pixels | StrPath

MAX_PIXELS = 250_000_000
SUFFIXES = frozenset(
    [
        ".png",
        ".jpg",
        ".jpeg",
        ".jfif",
        ".mpo",
        ".webp",
        ".avif",
        ".heic",
        ".heif",
        ".bmp",
        ".gif",
        ".tif",
        ".tiff",
        ".pbm",
        ".pgm",
        ".ppm",
    ]
)
# Pillow's other readers are rarely photos, and some start outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_STRIP_PIXELS = 2**17
_GREY_MODES = ("1", "L", "LA", "La", "I")

# Pillow's own guard is process-wide and would refuse 200 MP phone photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Picture:
    """An image and what its look depends on. No other metadata is kept, so none can leak."""

    pixels: Pixels  # (height, width, 1 or 3)
    alpha: Pixels | None = None  # (height, width)
    colour_tags: dict[str, Any] = field(default_factory=dict)
    name: str = "the image"
    lossy: bool = False  # Its file format always alters pixels.
    changes: tuple[str, ...] = ()  # What reading it lost, for the user to know.

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[2])

    def to_array(self) -> Pixels:
        """(height, width) for plain grey; otherwise channels last, with alpha at the end."""
        if self.alpha is not None:
            return np.dstack([self.pixels, self.alpha])
        return self.pixels[..., 0] if self.channels == 1 else self.pixels

    def announce_changes(self) -> None:
        for change in self.changes:
            notices.info("%s: %s.", self.name, change)


def load(source: ImageSource, *, upright: bool = True) -> Picture:
    """Read a file or wrap an array. With `upright`, the orientation tag is applied to the pixels."""
    if isinstance(source, str | os.PathLike):
        return _read(Path(source), upright)
    if not (isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim in (2, 3) and source.size):
        raise StegoError("An image must be a path or a uint8 array of shape (height, width[, channels]).")
    if source.ndim == 3 and source.shape[2] > 4:
        raise StegoError(f"An array of shape {source.shape} is not an image. Put its 1 to 4 channels last.")
    _check_size("The array", source.shape[0] * source.shape[1])
    return Picture(*_split_alpha(source))


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    """Convert between grey and RGB, keeping the channel axis."""
    if pixels.shape[2] == channels:
        return pixels
    if channels == 3:
        return np.repeat(pixels, 3, axis=2)
    return from_pillow(to_pillow(pixels).convert("L"))


def without_idle_colour(pixels: Pixels) -> Pixels:
    """One channel if all three are equal."""
    # Nearly every colour image shows it in a few rows.
    grey = all((part == part[..., :1]).all() for part in (pixels[::64], pixels))
    return np.ascontiguousarray(pixels[..., :1]) if grey else pixels


def flattened(picture: Picture) -> Pixels:
    """What a viewer shows, as plain pixels: a colour profile is applied, and transparent parts are white."""
    pixels, profile = picture.pixels, picture.colour_tags.get("icc_profile")
    if profile and picture.channels == 3:
        with contextlib.suppress(ValueError):  # Viewers pass over a broken profile too.
            pixels = np.asarray(_to_srgb(Image.fromarray(pixels), profile))
    if picture.alpha is None:
        return pixels
    image = to_pillow(pixels)
    shown = Image.composite(image, Image.new(image.mode, image.size, "white"), Image.fromarray(picture.alpha))
    return from_pillow(shown)


def to_pillow(pixels: Pixels) -> Image.Image:
    return Image.fromarray(Picture(pixels).to_array())


def from_pillow(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image))


def check_png_output(path: StrPath, *, force: bool, inputs: tuple[object, ...] = ()) -> None:
    if Path(path).suffix.lower() != ".png":
        raise StegoError(f"{path} must end in .png: the output is a PNG, as lossy formats destroy hidden data.")
    check_output(path, force=force, inputs=inputs)


def save(picture: Picture, path: StrPath, *, sync: bool = True) -> None:
    """Write a PNG with the picture's colour tags and nothing else."""
    with atomic_write(path, sync=sync) as file:
        png.write(file, np.atleast_3d(picture.to_array()), picture.colour_tags)


def _check_size(name: object, pixel_count: int) -> None:
    if pixel_count > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: object) -> StegoError:
    return StegoError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Use a smaller image.")


def _split_alpha(array: Pixels) -> tuple[Pixels, Pixels | None]:
    array = array.reshape(*array.shape[:2], -1)
    if array.shape[2] in (2, 4):
        return np.ascontiguousarray(array[..., :-1]), np.ascontiguousarray(array[..., -1])
    return np.ascontiguousarray(array), None


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        import pi_heif  # Slow to import, and rarely needed.

        pi_heif.register_heif_opener()
        return Image.open(path, formats=("HEIF",))


def _read(path: Path, upright: bool) -> Picture:
    try:
        with _open(path) as image:
            _check_size(path, image.width * image.height)
            return _to_picture(image, str(path), upright)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(path) from error
    except UnidentifiedImageError as error:
        raise StegoError(f"{path} is not an image. Use PNG, JPEG, HEIC, WebP, AVIF, TIFF, BMP, GIF or PGM.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({str(error).strip()})"
        raise StegoError(f"Cannot read {path}: {cause}.") from error


def _to_picture(image: Image.Image, name: str, upright: bool) -> Picture:
    # How samples are stored shows only before loading: Pillow narrows 16-bit colour without a trace.
    stored = str(image.tile[0].args) if getattr(image, "tile", None) else image.mode  # type: ignore[attr-defined]
    lossy = image.format in ("JPEG", "MPO", "HEIF", "AVIF")
    changes = []
    if getattr(image, "is_animated", False):
        changes.append("only the first of its frames is used")
    if ";16" in stored or image.mode.startswith("I") or image.info.get("bit_depth", 8) > 8:
        changes.append("its samples are scaled to 8 bits")
    if image.mode == "F":
        raise StegoError(f"{name} has floating-point samples. Save it with 8 or 16 bits first.")
    if stored in ("L;2", "L;4") and "transparency" in image.info:
        # Pillow stretches such samples to 8 bits, but not the value that marks them transparent.
        image.info["transparency"] *= 255 // (2 ** int(stored[-1]) - 1)
    if upright:
        ImageOps.exif_transpose(image, in_place=True)
    tags: dict[str, Any] = {
        key: image.info[key] for key in ("icc_profile", "srgb", "gamma", "chromaticity") if key in image.info
    }

    if image.mode.startswith("I"):
        array = _narrow_grey(image, name)
    elif image.mode in ("CMYK", "LAB"):
        changes.append(f"converted from {image.mode} to RGB")
        array = np.asarray(_to_srgb(image, tags.get("icc_profile")))
    else:
        mode = "L" if image.mode in _GREY_MODES or stored.startswith("LA") else "RGB"
        mode += "A" * image.has_transparency_data
        array = _to_array(image, mode)
    pixels, alpha = _split_alpha(array)
    if image.mode == "P":
        pixels = without_idle_colour(pixels)

    # Bytes 16 to 20 of a profile name the colour space that it describes.
    if (tags.get("icc_profile") or b"")[16:20] != (b"GRAY" if pixels.shape[2] == 1 else b"RGB "):
        tags.pop("icc_profile", None)
    return Picture(pixels, alpha, tags, name, lossy, tuple(changes))


def _to_array(image: Image.Image, mode: str) -> Pixels:
    """In strips: Pillow hands over a whole image through two more copies of it."""
    image.load()  # Some formats only now learn their size.
    array = np.empty((image.height, image.width, len(mode)), np.uint8)
    rows = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        array[top : top + rows] = from_pillow(strip if strip.mode == mode else strip.convert(mode))
    return array


def _narrow_grey(image: Image.Image, name: str) -> Pixels:
    """Scale 16-bit grey, which Pillow's `convert` would clip to white."""
    wide = np.asarray(image)
    if wide.min() < 0 or wide.max() > 65535:
        raise StegoError(f"{name} has signed or 32-bit samples. Save it with 8 or 16 bits first.")
    grey = ((wide.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if "transparency" in image.info:
        return np.dstack([grey, np.where(wide == image.info["transparency"], 0, 255).astype(np.uint8)])
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if not profile:
        return image.convert("RGB")
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB")
    except ImageCms.PyCMSError as error:
        raise ValueError(f"colour profile: {error}") from error
    return transform.apply(image)
