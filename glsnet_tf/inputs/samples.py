"""What a tool changes: pixels, or the luma coefficients of a JPEG. Generators treat both alike."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.io import dct, jpeg
from pipelines.io.images import Pixels

Integers: TypeAlias = NDArray[np.int16]
Window: TypeAlias = tuple[slice, slice]

PIECE = 768  # The generator takes a larger image in pieces of at most this side, to bound its time and memory.


@dataclass(frozen=True)
class Whole:
    """The image that a piece was cut from."""

    height: int
    width: int
    nonzero: int  # Its non-zero AC coefficients; for pixels, 0.


@dataclass(frozen=True, eq=False)
class Samples:
    values: Integers  # (height, width, channels). A JPEG's mode (u, v) of block (r, c) is at [8r + u, 8c + v, 0].
    table: dct.Table | None  # A JPEG's quantisation steps.
    whole: Whole
    top: int = 0
    left: int = 0

    @classmethod
    def of(cls, image: Pixels | jpeg.Jpeg) -> "Samples":
        if isinstance(image, jpeg.Jpeg):
            plane = image.luma.coefficients
            return cls(plane[..., None], image.luma.table, Whole(len(plane), plane.shape[1], dct.nonzero_ac(plane)))
        return cls(image.astype(np.int16), None, Whole(image.shape[0], image.shape[1], 0))

    @property
    def is_jpeg(self) -> bool:
        return self.table is not None

    @property
    def quantisation(self) -> dct.Table:
        """The table, for code that only JPEGs reach."""
        assert self.table is not None
        return self.table

    @property
    def grid(self) -> int:
        """Pieces start at multiples of this, so that they hold whole blocks."""
        return 8 if self.is_jpeg else 1

    @property
    def share(self) -> float:
        """Of the whole image's area."""
        return self.values.shape[0] * self.values.shape[1] / (self.whole.height * self.whole.width)

    def pixels(self) -> Pixels:
        if self.table is None:
            return self.values.astype(np.uint8)
        return np.rint(dct.decompress(self.values[..., 0], self.table)).clip(0, 255).astype(np.uint8)[..., None]

    def cut(self, window: Window) -> "Samples":
        top, left = self.top + window[0].start, self.left + window[1].start
        return replace(self, values=np.ascontiguousarray(self.values[window]), top=top, left=left)

    def changed(self, changes: Integers) -> "Samples":
        """With these changes made. One that would leave the range of values goes the other way."""
        least, most = (-jpeg.LARGEST_AC, jpeg.LARGEST_AC) if self.is_jpeg else (0, 255)
        values = self.values + changes
        beyond = (values < least) | (values > most)
        return replace(self, values=np.where(beyond, self.values - changes, values) if beyond.any() else values)


@dataclass(frozen=True, eq=False)
class Pair:
    cover: Samples
    stego: Samples

    @property
    def changes(self) -> Integers:
        return self.stego.values - self.cover.values

    def cut(self, window: Window) -> "Pair":
        return Pair(self.cover.cut(window), self.stego.cut(window))

    def busiest_window(self, side: int) -> Window:
        """Of the pieces of at most this side, the one with the most changes."""
        cover, stego = self.cover.values, self.stego.values
        options = windows(cover, side, self.cover.grid)
        return max(options, key=lambda window: np.count_nonzero(cover[window] != stego[window]))

    def busiest_piece(self) -> "Pair":
        return self.cut(self.busiest_window(PIECE))


def windows(image: NDArray[Any], side: int, grid: int = 1) -> Iterator[Window]:
    """The fewest pieces of nearly one size that cover the image, none larger than `side`."""
    rows, columns = (
        (np.linspace(0, length // grid, -(-length // side) + 1).astype(int) * grid).tolist()
        for length in image.shape[:2]
    )
    for down, across in itertools.product(itertools.pairwise(rows), itertools.pairwise(columns)):
        yield slice(*down), slice(*across)
