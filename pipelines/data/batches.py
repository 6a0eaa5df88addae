"""Endless batches of random crops from image files, in memory that does not grow with the data set."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.terminal import notices

# Decoding a file costs far more than a crop, so each gives many, and a shuffle mixes those of many files.
_MOST_CROPS_PER_IMAGE = 256
_SHUFFLED_SAMPLES = 2**25
_MOST_SHUFFLED_CROPS = 4096

# Close it after use: left until Python exits, a threaded stream would wait forever for its threads.
Batches: TypeAlias = Generator[Pixels, None, None]


def check_side(name: object, pixels: np.ndarray, side: int) -> None:
    """Refuse an image that a square of this side does not fit into."""
    if min(pixels.shape[:2]) < side:
        raise StegoError(f"{name} is too small: it needs at least {side}×{side} pixels.")


@dataclass
class Cropper:
    """Cuts square crops from files, and remembers the files that it had to skip."""

    files: Sequence[Path]
    size: int
    channels: int
    skipped: set[int] = field(default_factory=set)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.channels

    @property
    def shuffled_crops(self) -> int:
        return min(_SHUFFLED_SAMPLES // (self.size**2 * self.channels), _MOST_SHUFFLED_CROPS)

    def load(self, index: int, random: np.random.Generator) -> Pixels:
        """The pixels to cut from. A subclass may add channels, such as a stego."""
        return images.with_channels(images.load(self.files[index]).pixels, self.channels)

    def crops(self, index: int, seed: int) -> Pixels:
        """About one image's area in crops, turned and flipped at random; none from an unusable file."""
        random = np.random.default_rng(seed)
        pixels = self._usable(index, random)
        if pixels is None:
            return np.empty((0, *self.shape), np.uint8)
        count = min(pixels.shape[0] * pixels.shape[1] // self.size**2, _MOST_CROPS_PER_IMAGE)
        pixels = np.rot90(pixels, int(random.integers(4)))[:: random.choice([1, -1])]
        windows = np.lib.stride_tricks.sliding_window_view(pixels, self.shape)[:, :, 0]
        return windows[self.corners(pixels, count, random)]

    def corners(self, pixels: Pixels, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The rows and columns at which crops start."""
        return tuple(random.integers(side - self.size + 1, size=count) for side in pixels.shape[:2])

    def require_usable_file(self) -> None:
        if not any(len(self.crops(index, seed=0)) for index in range(len(self.files))):
            raise StegoError(f"None of the images is readable and at least {self.size}×{self.size}. Use other data.")

    def _usable(self, index: int, random: np.random.Generator) -> Pixels | None:
        if index in self.skipped:
            return None
        try:
            pixels = self.load(index, random)
            check_side(self.files[index], pixels, self.size)
        except StegoError as error:
            self.skipped.add(index)
            notices.warning("Skipped: %s", error)
            return None
        return pixels


def _visits(file_count: int, seed: int) -> Iterator[tuple[int, int]]:
    """Every file once per epoch, each visit with a seed of its own."""
    random = np.random.default_rng(seed)
    while True:
        for index in random.permutation(file_count):
            yield int(index), int(random.integers(2**62))


def array_batches(cropper: Cropper, batch_size: int, seed: int) -> Batches:
    """Shuffled batches shaped (batch_size, *cropper.shape), made in this thread with NumPy alone."""
    random = np.random.default_rng(seed)
    stream = (crop for visit in _visits(len(cropper.files), seed) for crop in cropper.crops(*visit))
    while True:
        pool = random.permutation(np.stack(list(itertools.islice(stream, max(cropper.shuffled_crops, batch_size)))))
        for start in range(0, len(pool) - batch_size + 1, batch_size):
            yield pool[start : start + batch_size]
