"""Adding a mark to a cover's pixels."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.apps import App
from ganash_tf.carriers.robust.view import View, on_white, resized, within
from pipelines.arrays import Floats
from pipelines.io import images
from pipelines.io.images import Picture, Pixels, luma_of

# Red, green and blue change by these for one level of luma. Leaning on green gives that level for a fifth less
# squared error than equal changes, with too little tint to see.
_TINT = (0.85, 1.15, 0.62)
_FRACTIONS = 64  # A full-size change is held as 16-bit multiples of 1/64 level, to save memory.
_CLIPPING_ROUNDS = 3


class Canvas:
    """A cover, upright. A *change* is a map of the levels of luma to add to it."""

    def __init__(self, cover: Picture) -> None:
        self.cover = cover
        self.shown = on_white(cover)
        self.is_grey = images.without_idle_colour(cover.pixels).shape[2] == 1
        self.reduced: Pixels = resized(self.shown, within(self.shown.shape, 2_000_000))
        self.view = View(luma_of(self.reduced))
        self._resized: dict[tuple[int, str], Pixels] = {}

    @cached_property
    def opacity(self) -> Floats:
        """A map from 0 to 1."""
        if self.cover.alpha is None:
            return np.ones(self.view.map_size, np.float32)
        return resized(self.cover.alpha, self.view.map_size) / np.float32(255)

    @cached_property
    def room(self) -> tuple[Floats, Floats]:
        """Maps of the share of a small rise, and of a small fall, that is not lost to clipping at white and black."""
        samples = resized(self.shown, within(self.shown.shape, 4 * self.view.levels.size), cv2.INTER_NEAREST)
        rising = (np.minimum(255 - np.arange(256), 3) * 85).astype(np.uint8)
        rise, fall = (luma_of(np.atleast_3d(cv2.LUT(samples, table))) for table in (rising, rising[::-1].copy()))
        return resized(rise, self.view.map_size) / np.float32(255), resized(fall, self.view.map_size) / np.float32(255)

    def profile_noise(self) -> float:
        """How far an app that converts to sRGB would move the coefficients, in levels, apart from a common gain."""
        if not self.cover.colour_tags:
            return 0.0
        small = resized(self.reduced, self.view.map_size)
        grid = grids.Grid(grids.SIDES[2], grids.shape_of(self.view.ratio))
        converted = images.flattened(Picture(small, colour_tags=self.cover.colour_tags))
        before, after = (View(luma_of(pixels)).coefficients(grid) for pixels in (small, converted))
        return float(np.std(after - before * np.sum(after * before) / (np.sum(before**2) + 1e-6)))

    def change_for(self, moves: Floats) -> Floats:
        """The change that moves the (down, across, 15) coefficients by these amounts."""
        size = self.view.map_size
        wanted = grids.from_blocks(moves)
        change, (rise, fall) = grids.to_pixels(wanted, *size), self.room
        if np.sum(change**2 * (2 - rise - fall)) > 0.02 * np.sum(change**2):
            down, across = map(grids.from_pixels, wanted.shape, size)
            for _ in range(_CLIPPING_ROUNDS):
                made = grids.by_block(down @ (change * np.where(change > 0, rise, fall)) @ across.T)
                change += grids.to_pixels(grids.from_blocks((moves - made) * (moves != 0)), *size)
        return change

    def effect_of(self, change: Floats) -> Floats:
        """What clipping and transparency leave of a change."""
        return change * np.where(change > 0, *self.room) * self.opacity

    def sent(self, effect: Floats, app: App) -> View:
        """What would arrive through an app. Quicker than marking the whole cover and resizing that."""
        return View(app.compress(self._added(self.resized_by(app), effect), self.cover.colour_tags))

    def resized_by(self, app: App) -> Pixels:
        if (kind := (app.long_side, app.resampler)) not in self._resized:
            self._resized[kind] = app.resize(self.shown, self.reduced)
        return self._resized[kind]

    def marked(self, change: Floats) -> Picture:
        return replace(self.cover, pixels=self._added(self.cover.pixels, change))

    def _added(self, pixels: Pixels, change: Floats) -> Pixels:
        height, width, channels = pixels.shape
        fine = resized(np.rint(change * _FRACTIONS).astype(np.int16), (height, width))
        tints = (1.0,) * channels if self.is_grey else _TINT
        result = np.empty_like(pixels)
        for top in range(0, height, 64):
            rows = slice(top, top + 64)
            planes = [
                cv2.addWeighted(plane, 1, fine[rows], tint / _FRACTIONS, 0, dtype=cv2.CV_8U)
                for plane, tint in zip(cv2.split(pixels[rows]), tints, strict=True)
            ]
            result[rows] = np.atleast_3d(cv2.merge(planes))
        return result
