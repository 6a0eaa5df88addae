"""A cover's visible pixels, packed into one opaque image. See docs/format-pictures.md.

Lossless formats may drop the colour under fully transparent pixels, so no part of a secret may lie there.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.io.images import Picture, Pixels


def has_gaps(picture: Picture) -> bool:
    """Whether any pixel is fully transparent."""
    return picture.alpha is not None and not picture.alpha.all()


def packed(picture: Picture) -> Picture:
    """The visible pixels in row order, cut into rows that keep the picture's proportions. A partial row is left out."""
    if picture.alpha is None or not has_gaps(picture):
        return picture
    visible = _as_items(picture.pixels)[picture.alpha.ravel() > 0]
    height, width = picture.pixels.shape[:2]
    columns = max(math.isqrt(len(visible) * width // height), 1)
    rows = len(visible) // columns
    pixels = visible[: rows * columns].view(np.uint8).reshape(rows, columns, picture.channels)
    return replace(picture, pixels=pixels, alpha=None)


def unpacked(cover: Picture, stego: Picture) -> Picture:
    """The cover, with the pixels of its packed stego put back in their places."""
    if cover.alpha is None or not has_gaps(cover):
        return stego
    pixels, is_visible, changed = cover.pixels.copy(), cover.alpha.ravel() > 0, _as_items(stego.pixels)
    visible = _as_items(pixels)[is_visible]
    visible[: len(changed)] = changed
    _as_items(pixels)[is_visible] = visible
    return replace(cover, pixels=pixels)


def areas(stego: Picture) -> Iterator[Picture]:
    """Where a secret may lie: in the visible pixels or, in format version 1, in all of them."""
    yield packed(stego)
    if has_gaps(stego):
        yield stego


def _as_items(pixels: Pixels) -> NDArray[Any]:
    """A flat view with one item for each pixel, which NumPy selects from much faster than from rows of channels."""
    return np.ascontiguousarray(pixels).reshape(-1).view(f"V{pixels.shape[2]}")
