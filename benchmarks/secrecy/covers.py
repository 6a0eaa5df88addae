"""The covers of a trial: some to train on, some held out for choices and thresholds, and some to judge."""

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ganash_tf.carriers.jpeg.amounts import discreet_room
from ganash_tf.carriers.pixels.discretion import discreet_bytes
from glsnet_tf.inputs.crops import turned_at_random
from glsnet_tf.inputs.samples import Samples
from glsnet_tf.inputs.views import TILE
from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.images import Pixels

QUALITY = 75
ADVISED = "advised"
Counts = tuple[int, int, int]  # To train on, to hold out and to judge.
FULL: Counts = 2400, 400, 600
SMALL: Counts = 600, 150, 250
_PHOTO_SHARES = 0.6, 0.7  # Where one folder's photos are divided into the three parts.


@dataclass(frozen=True, eq=False)
class Cover:
    photo: Path
    pixels: Pixels  # Before any compression.
    compressed: bool

    @functools.cached_property
    def image(self) -> Pixels | jpeg.Jpeg:
        """What a method hides in, and what the detectors know as clean."""
        return jpeg.compress(self.pixels, QUALITY) if self.compressed else self.pixels

    @property
    def samples(self) -> Samples:
        return Samples.of(self.image)

    def rate(self, payload: str) -> float:
        """Bits per pixel or per non-zero AC coefficient, from such a rate, a length like `200B`, or `advised`."""
        return 8 * self.length(payload) / self._units if payload.endswith(("B", ADVISED)) else float(payload)

    def length(self, payload: str) -> int:
        """In bytes."""
        if payload == ADVISED:
            return self._advised
        return int(payload[:-1]) if payload.endswith("B") else int(float(payload) * self._units / 8)

    @functools.cached_property
    def _advised(self) -> int:
        """What `capacity` calls hard to detect."""
        image = self.image
        size = discreet_room(image) if isinstance(image, jpeg.Jpeg) else discreet_bytes(images.load(image))
        if size <= 0:
            raise StegoError("The cover can hide nothing.")
        return size

    @property
    def _units(self) -> int:
        return max(self.samples.whole.nonzero, 1) if self.compressed else TILE**2


Parts = list[list[Cover]]


def whole_images(train: str, held: str, test: str | None, *, compressed: bool = False) -> Parts:
    """From folders of 256×256 covers. Without `test`, other covers of `held` are judged."""

    def shuffled(data: str) -> list[Path]:
        files = image_files(data)
        return [files[index] for index in np.random.default_rng(0).permutation(len(files))]

    others = shuffled(held)
    parts = shuffled(train), others, shuffled(test) if test else others[FULL[1] :]
    return [
        [Cover(file, images.load(file).pixels, compressed) for file in files[:count]]
        for files, count in zip(parts, FULL, strict=True)
    ]


def colour_tiles(data: str) -> Parts:
    """Turned tiles at random places in one folder's photos. Tiles may overlap, but no photo is in two parts."""
    files, random = image_files(data), np.random.default_rng(0)

    def tile(file: Path, pixels: Pixels) -> Cover:
        top, left = (random.integers(side - TILE + 1) for side in pixels.shape[:2])
        return Cover(file, turned_at_random(pixels[top : top + TILE, left : left + TILE], random).copy(), False)

    groups = np.split(random.permutation(len(files)), [int(share * len(files)) for share in _PHOTO_SHARES])
    parts = []
    for group, count in zip(groups, FULL, strict=True):
        photos = [(files[index], images.with_channels(images.load(files[index]).pixels, 3)) for index in group]
        parts.append([tile(*photo) for photo in itertools.islice(itertools.cycle(photos), count)])
    return parts


def first(parts: Parts, counts: Counts) -> Parts:
    return [covers[:count] for covers, count in zip(parts, counts, strict=True)]


def without_test(parts: Parts, counts: Counts) -> Parts:
    """Fewer covers, of which those to judge are held-out ones too."""
    train, held, _ = parts
    photos = list(dict.fromkeys(cover.photo for cover in held))
    kept = set(photos[: len(photos) * counts[1] // (counts[1] + counts[2])])
    return [train[: counts[0]], *([cover for cover in held if (cover.photo in kept) == side] for side in (True, False))]
