"""What the writer and the reader see of an image: its luma's low frequencies, and how busy each part of it is."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.grid import WHOLE, Grid, Window
from pipelines.arrays import Floats
from pipelines.io import images
from pipelines.io.images import Picture, Pixels, luma_of

_MOST_PIXELS = 2_200_000  # Larger images are reduced first, which leaves their low frequencies as they are.
_MAP_PIXELS = 512**2
_CALM = 0.2  # Activity, in levels, that rounding alone gives.


def resized(image: NDArray[Any], size: tuple[int, int], method: int | None = None) -> NDArray[Any]:
    """To (height, width): by averaging if that is smaller, and smoothly if it is larger."""
    if method is None:
        method = cv2.INTER_AREA if size[0] * size[1] < image.shape[0] * image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, size[::-1], interpolation=method).reshape(*size, *image.shape[2:])


def within(shape: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """The largest size in the same proportion with about this many pixels at most."""
    scale = min(math.sqrt(pixels / (shape[0] * shape[1])), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def on_white(picture: Picture) -> Pixels:
    """The stored values, with transparent parts white, as most apps show them."""
    return images.flattened(replace(picture, colour_tags={}))


class View:
    def __init__(self, luma: Pixels) -> None:
        self.luma: Pixels = resized(luma, within(luma.shape, _MOST_PIXELS))
        self.ratio = luma.shape[1] / luma.shape[0]
        self.map_size = within(luma.shape, _MAP_PIXELS)
        self._block_activity: dict[Grid, Floats] = {}

    @classmethod
    def of(cls, picture: Picture) -> "View":
        """Upright, whatever the picture's orientation tag."""
        luma = Picture(luma_of(on_white(picture))[..., None])
        return cls(images.turned(luma, picture.orientation).pixels[..., 0])

    @cached_property
    def spectrum(self) -> Floats:
        """The DCT's lowest frequencies, with room for the largest grid of a neighbouring shape."""
        height, width = self.luma.shape
        rows, columns = (round(1.35 * size) for size in Grid(grids.SIDES[-1], grids.shape_of(self.ratio)).size)
        down, across = grids.modes(height, min(rows, height)), grids.modes(width, min(columns, width))
        return down.T @ (self.luma - np.float32(128)) @ across / (height * width)

    @cached_property
    def levels(self) -> Floats:
        """The luma at the size of all maps."""
        return resized(self.luma, self.map_size).astype(np.float32)

    @cached_property
    def activity(self) -> Floats:
        """A map of how far the luma strays from its local mean, in levels: under 1 in sky, over 3 in foliage.

        The mean is geometric, so that a lone edge does not make the smooth areas beside it look busy.
        """
        detail = np.abs(self.levels - cv2.GaussianBlur(self.levels, (9, 9), 1.8))
        return np.exp(cv2.GaussianBlur(np.log(cv2.blur(detail, (3, 3)) + _CALM), (13, 13), 2.5)).astype(np.float32)

    @cached_property
    def hiding(self) -> Floats:
        """A map of the least activity near each place. The higher it is, the stronger a mark can hide there."""
        return np.asarray(cv2.erode(self.activity, np.ones((5, 5), np.uint8)), np.float32)

    def transposed(self) -> "View":
        view = View(cv2.transpose(self.luma).astype(np.uint8, copy=False))
        view.ratio, view.spectrum, view.levels = 1 / self.ratio, self.spectrum.T, self.levels.T
        view.activity = self.activity.T
        return view

    def coefficients(self, grid: Grid, window: Window = WHOLE, sharpening: float = 0.0) -> Floats:
        """(down, across, 15). `sharpening` undoes a resampler's blur: it is the log of the gain at the top."""
        down = grids.to_coefficients(grid.size[0], window.top, window.bottom)[:, : self.spectrum.shape[0]]
        across = grids.to_coefficients(grid.size[1], window.left, window.right)[:, : self.spectrum.shape[1]]
        spectrum = self.spectrum[: down.shape[1], : across.shape[1]]
        if sharpening:
            gains = [np.exp(np.float32(sharpening) * grids.centres(count) ** 2) for count in spectrum.shape]
            spectrum = spectrum * np.outer(*gains)
        return grids.by_block(down @ spectrum @ across.T)

    def block_activity(self, grid: Grid, window: Window = WHOLE) -> Floats:
        if grid not in self._block_activity:
            self._block_activity[grid] = np.exp(per_block(np.log(self.activity), grid))
        return in_window(self._block_activity[grid], window)


def per_block(plane: NDArray[Any], grid: Grid) -> Floats:
    """(down, across): a map's mean in each block."""
    return resized(plane.astype(np.float32, copy=False), grid.blocks, cv2.INTER_AREA)


def marking_odds(activity: Floats) -> Floats:
    """From 0 to 1: how likely the writer is to have marked each place, as it prefers busy ones."""
    relative = (activity / (min(1.5 * float(activity.mean()), 2.0) + 1e-6)) ** 2
    return relative / (1 + relative)


def in_window(blocks: Floats, window: Window) -> Floats:
    """Values for the blocks of the image at hand, moved to those of the marked photo. Zero where it was cut away."""
    for axis, edges in enumerate((window[:2], window[2:])):
        places = grids.centres(count := blocks.shape[axis], *edges)
        kept = np.expand_dims((places > 0) & (places < 1), 1 - axis)
        blocks = blocks.take((places * count).astype(int), axis, mode="clip") * kept
    return blocks
