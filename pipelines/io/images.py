"""Image files to uint8 arrays and back."""

import contextlib
import io
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from pipelines import memory
from pipelines.errors import StegoError, WrongTypeError
from pipelines.io.files import StrPath, atomic_write, check_output
from pipelines.io.formats import colour, png, reading

Pixels: TypeAlias = NDArray[np.uint8]
ImageSource: TypeAlias = Pixels | StrPath

MAX_PIXELS = reading.MAX_PIXELS
# For each EXIF orientation: whether to swap rows and columns, and then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
_OPPOSITE_TURNS = {6: 8, 8: 6}  # The others undo themselves.

memory.keep_freed_blocks()  # All work on images starts here.


@dataclass(frozen=True)
class Picture:
    """An image and what its look depends on. No other metadata is kept, so none can leak."""

    pixels: Pixels  # (height, width, 1 or 3)
    alpha: Pixels | None = None  # (height, width)
    colour_tags: dict[str, Any] = field(default_factory=dict)
    name: str = "the image"
    lossy: bool = False  # Its file format always alters pixels.
    changes: tuple[str, ...] = ()  # What reading it lost, for the user to know.
    orientation: int = 1  # The EXIF tag that is still to be applied; 1 is upright.

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[2])

    def to_array(self) -> Pixels:
        """(height, width) for plain grey; otherwise channels last, with alpha at the end."""
        if self.alpha is not None:
            return np.dstack([self.pixels, self.alpha])
        return self.pixels[..., 0] if self.channels == 1 else self.pixels

    def described_changes(self) -> list[str]:
        return [f"{self.name}: {change}." for change in self.changes]


def load(source: ImageSource, *, upright: bool = True) -> Picture:
    """Read a file or wrap an array. With `upright`, the orientation tag is applied to the pixels."""
    if isinstance(source, str | os.PathLike):
        # Given a path, Pillow maps some files into memory, and then misreads a turned TIFF.
        with reading.naming_failures(name := os.fsdecode(source)), open(name, "rb") as file:
            return _read(file, name, upright)
    if not (isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim in (2, 3) and source.size):
        raise WrongTypeError("An image must be a path or a uint8 array of shape (height, width[, channels]).")
    if source.ndim == 3 and source.shape[2] > 4:
        raise StegoError(f"An array of shape {source.shape} is not an image. Put its 1 to 4 channels last.")
    reading.check_size("The array", source.shape[0] * source.shape[1])
    return Picture(*_split_alpha(source))


def from_bytes(content: bytes, name: str, *, upright: bool = True) -> Picture:
    """As `load`, for the content of a file that has been read already."""
    return _read(io.BytesIO(content), name, upright)


def turned(picture: Picture, orientation: int, *, back: bool = False) -> Picture:
    """The picture after the turn or flip that an EXIF orientation asks for or, with `back`, before it."""
    if orientation == 1:
        return picture
    import cv2  # Many times faster at this than NumPy.

    swap, flip = _TURNS[_OPPOSITE_TURNS.get(orientation, orientation) if back else orientation]

    def turn(plane: Any) -> Pixels:
        moved = cv2.transpose(plane) if swap else plane.copy()
        if flip is not None:
            cv2.flip(moved, flip, moved)
        return moved.reshape(*moved.shape[:2], *plane.shape[2:])

    alpha = None if picture.alpha is None else turn(picture.alpha)
    return replace(picture, pixels=turn(picture.pixels), alpha=alpha, orientation=orientation if back else 1)


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    """Convert between grey and RGB, keeping the channel axis."""
    if pixels.shape[2] == channels:
        return pixels
    if channels == 3:
        return np.repeat(pixels, 3, axis=2)
    return from_pillow(to_pillow(pixels).convert("L"))


def luma_of(pixels: Pixels) -> Pixels:
    """(height, width): JPEG's luma. It is far quicker than `with_channels`, and now and then rounds the other way."""
    import cv2

    return pixels[..., 0] if pixels.shape[2] == 1 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def without_idle_colour(pixels: Pixels) -> Pixels:
    """The pixels with one channel if all three are equal everywhere, and otherwise unchanged."""
    # Nearly every colour image shows it in a few rows.
    grey = all((part == part[..., :1]).all() for part in (pixels[::64], pixels))
    return np.ascontiguousarray(pixels[..., :1]) if grey else pixels


def flattened(picture: Picture) -> Pixels:
    """What a viewer shows, as plain pixels: colours are converted to sRGB, and transparent parts are white."""
    pixels, profile = picture.pixels, picture.colour_tags.get("icc_profile")
    if "cicp" in picture.colour_tags:
        pixels = colour.with_cicp_applied(pixels, picture.colour_tags["cicp"])
    elif picture.colour_tags.keys() & {"gamma", "chromaticity"}:
        pixels = colour.with_gamma_applied(pixels, picture.colour_tags)
    elif profile and picture.channels == 3:
        with contextlib.suppress(ValueError):  # Viewers pass over a broken profile too.
            pixels = np.asarray(colour.with_profile_applied(Image.fromarray(pixels), profile))
    if picture.alpha is None:
        return pixels
    image = to_pillow(pixels)
    shown = Image.composite(image, Image.new(image.mode, image.size, "white"), Image.fromarray(picture.alpha))
    return from_pillow(shown)


def to_pillow(pixels: Pixels) -> Image.Image:
    return Image.fromarray(Picture(pixels).to_array())


def from_pillow(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image))


def not_png(path: StrPath) -> StegoError:
    return StegoError(f"{path} must end in .png: the output is a PNG, as lossy formats destroy hidden data.")


def check_png_output(path: StrPath, *, force: bool, inputs: tuple[object, ...] = ()) -> None:
    if Path(path).suffix.lower() != ".png":
        raise not_png(path)
    check_output(path, force=force, inputs=inputs)


def save(picture: Picture, path: StrPath, *, sync: bool = True, replace: bool = True) -> None:
    """Write a PNG with the picture's colour tags and no other metadata. The options are `atomic_write`'s."""
    with atomic_write(path, sync=sync, replace=replace) as file:
        file.write(to_png(picture))


def to_png(picture: Picture) -> memoryview:
    return png.encode(np.atleast_3d(picture.to_array()), picture.colour_tags)


def to_checked_png(picture: Picture) -> memoryview:
    """A PNG that our reader has opened again: it is complete, and its size and colour tags are the picture's.

    The pixels are not unpacked again. That would add a third to a large image's time, and PNG cannot alter them.
    """
    content = to_png(picture)
    with reading.naming_failures(f"the PNG made from {picture.name}"):
        image = PngImageFile(file := png.head_of(content))
        found = image.size, colour.tags_of(image.info, png.read_cicp(file), picture.channels)
    if found != (picture.pixels.shape[1::-1], picture.colour_tags):
        raise StegoError(f"A PNG cannot keep the colour tags of {picture.name}. Convert it to sRGB first.")
    return content


def _split_alpha(array: Pixels) -> tuple[Pixels, Pixels | None]:
    array = array.reshape(*array.shape[:2], -1)
    if array.shape[2] in (2, 4):
        return np.ascontiguousarray(array[..., :-1]), np.ascontiguousarray(array[..., -1])
    return np.ascontiguousarray(array), None


def _read(file: BinaryIO, name: str, upright: bool) -> Picture:
    with reading.naming_failures(name):
        found = reading.decode(file, name)
    pixels, alpha = _split_alpha(found.array)
    if found.from_palette:
        pixels = without_idle_colour(pixels)
    tags = colour.tags_of(found.info, found.cicp, pixels.shape[2])
    pending = 1 if found.is_upright else found.orientation
    picture = Picture(pixels, alpha, tags, name, found.lossy, found.changes, pending)
    return picture if upright == found.is_upright else turned(picture, found.orientation, back=not upright)
