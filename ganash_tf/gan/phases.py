"""A pixel's *phase*: the mix of its channels, modulo 2**depth. It is all that a default decoder sees of the pixel."""

import functools

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.recipes import MIXES
from pipelines.io.images import Pixels

_REACH = 3  # With steps up to this long, even white reaches every phase.
# For each value, its kind by how far it can move: 0 for black, 3 if it is free, 6 for white.
_KINDS = (np.arange(256).clip(0, _REACH) + (np.arange(256) - 255 + _REACH).clip(0)).astype(np.uint16)


class Phases:
    def __init__(self, channels: int, depth: int) -> None:
        self.count, self._mix = 2**depth, MIXES[channels, depth]

    @property
    def colours(self) -> Pixels:
        """(count, channels): a pixel of each phase."""
        return np.outer(np.arange(self.count), np.arange(len(self._mix)) == 0).astype(np.uint8)

    def of(self, pixels: Pixels) -> Symbols:
        """For (pixels, channels)."""
        mixed = pixels[:, 0].copy()  # Every mix gives the first channel a weight of one.
        for channel, weight in enumerate(self._mix[1:], 1):
            mixed += pixels[:, channel] * weight
        return mixed & (self.count - 1)

    def states(self, pixels: Pixels) -> NDArray[np.uint16]:
        """kind · count + phase, where a pixel's kind says how far each of its channels is from 0 and 255."""
        return self._kinds(pixels) * self.count + self.of(pixels)

    def moved(self, pixels: Pixels, phases: Symbols) -> Pixels:
        """The nearest pixels that have these phases."""
        rows = self._kinds(pixels) * self.count + ((phases - self.of(pixels)) & (self.count - 1))
        return pixels + self.least_changes.view(np.uint8).reshape(-1, len(self._mix)).take(rows, axis=0)

    @functools.cached_property
    def least_changes(self) -> NDArray[np.int8]:
        """(kinds, shifts, channels): the smallest change that shifts the phase by so much and stays within 0..255."""
        channels = len(self._mix)
        steps = np.indices((2 * _REACH + 1,) * channels, np.int8).reshape(channels, -1).T - _REACH
        shifts = self.of(steps.view(np.uint8))
        # A kind's row in `steps` is also how far it lies above or below the free range.
        allowed = functools.reduce(np.logical_and, (np.abs(column[:, None] + column) <= _REACH for column in steps.T))
        sizes = np.where(allowed, np.square(steps).sum(axis=1, dtype=np.uint8), np.uint8(255))
        groups = (np.flatnonzero(shifts == shift) for shift in range(self.count))
        return np.stack([steps[group[sizes[:, group].argmin(axis=1)]] for group in groups], axis=1)

    def _kinds(self, pixels: Pixels) -> NDArray[np.uint16]:
        kinds = _KINDS.take(pixels[:, 0])
        for channel in range(1, pixels.shape[1]):
            kinds = kinds * (2 * _REACH + 1) + _KINDS.take(pixels[:, channel])
        return kinds
