"""The picture that `stego demo` draws: columns of captioned images, side by side.

Positions are in pixels of the picture, from its top left corner.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pipelines.io import images
from pipelines.io.files import StrPath, atomic_write
from pipelines.io.images import Pixels

_WIDTH, _HEIGHT = 540, 360  # Of a large image.
_THUMBNAIL = 180, 120
_GAP, _TOP, _CAPTION = 30, 70, 78
_FOOT = _TOP + 2 * _HEIGHT + _CAPTION + 40
_GREY, _GREEN, _ORANGE = "#555555", "#17743a", "#b34a00"
_DOTS_PER_INCH = 72  # A font's points are then pixels.


@dataclass(frozen=True)
class Panel:
    pixels: Pixels
    caption: str
    message: str = ""  # Shown below the caption, in colour.


@dataclass(frozen=True)
class Story:
    """A column of two large images."""

    title: str
    upper: Panel
    lower: Panel
    note: str = ""


@dataclass(frozen=True)
class Entry:
    pixels: Pixels
    verdict: str
    is_right: bool
    caption: str


@dataclass(frozen=True)
class Listing:
    """A column of up to five thumbnails, each with a verdict."""

    title: str
    entries: Sequence[Entry]
    note: str = ""


def draw(columns: Sequence[Story | Listing], path: StrPath, *, replace: bool) -> None:
    """Write the columns as one PNG."""
    sheet = _Sheet(_GAP + len(columns) * (_WIDTH + _GAP), _FOOT + 45)
    for index, column in enumerate(columns):
        left = _GAP + index * (_WIDTH + _GAP)
        sheet.write(column.title, left, 24, size=25, weight="bold")
        sheet.write(column.note, left, _FOOT, color=_GREY)
        if isinstance(column, Story):
            _draw_panel(sheet, column.upper, left, _TOP)
            _draw_panel(sheet, column.lower, left, _TOP + _HEIGHT + _CAPTION)
        else:
            tops = np.linspace(_TOP, _TOP + 2 * _HEIGHT + _CAPTION - _THUMBNAIL[1], len(column.entries))
            for entry, top in zip(column.entries, tops, strict=True):
                _draw_entry(sheet, entry, left, round(top))
    with atomic_write(path, replace=replace) as file:
        sheet.figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 1})


def with_changes_marked(cover: Pixels, stego: Pixels) -> Pixels:
    """The cover in dark grey, with a yellow dot on each pixel that the stego changed."""
    marked = images.with_channels(images.with_channels(cover, 1) // 2, 3)
    dots = cv2.dilate((cover != stego).any(axis=2).astype(np.uint8), np.ones((3, 3), np.uint8))
    marked[dots > 0] = 255, 230, 0
    return marked


class _Sheet:
    def __init__(self, width: int, height: int) -> None:
        self.figure = Figure(figsize=(width / _DOTS_PER_INCH, height / _DOTS_PER_INCH), dpi=_DOTS_PER_INCH)
        self._height = height

    def write(self, text: str, left: int, top: int, *, size: int = 18, **style: Any) -> None:
        self.figure.text(left, self._height - top, text, size=size, va="top", transform=None, parse_math=False, **style)

    def paste(self, pixels: Pixels, left: int, top: int, size: tuple[int, int]) -> None:
        image = images.to_pillow(pixels).convert("RGB").resize(size, Image.Resampling.LANCZOS)
        self.figure.figimage(np.asarray(image), left, self._height - top - size[1])


def _draw_panel(sheet: _Sheet, panel: Panel, left: int, top: int) -> None:
    sheet.paste(panel.pixels, left, top, (_WIDTH, _HEIGHT))
    sheet.write(panel.caption, left, top + _HEIGHT + 10, color=_GREY)
    sheet.write(panel.message, left, top + _HEIGHT + 38, color=_GREEN, weight="bold")


def _draw_entry(sheet: _Sheet, entry: Entry, left: int, top: int) -> None:
    sheet.paste(entry.pixels, left, top, _THUMBNAIL)
    left += _THUMBNAIL[0] + 16
    sheet.write(entry.verdict, left, top + 16, size=22, weight="bold", color=_GREEN if entry.is_right else _ORANGE)
    sheet.write(entry.caption, left, top + 52, color=_GREY, linespacing=1.4)
