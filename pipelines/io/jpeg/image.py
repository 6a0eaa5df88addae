"""A JPEG in memory: its coefficients, and all that is needed to write them as its own encoder did."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import StegoError
from pipelines.io.dct import Coefficients, Table
from pipelines.io.jpeg.markers import Segment

LARGEST_AC = 1023
LARGEST_DC = 2047

# Huffman tables by slot: 0 to 3 for DC and 4 to 7 for AC. Each is 16 counts of codes by length, then the symbols.
HuffmanTables: TypeAlias = dict[int, bytes]


@dataclass(frozen=True, eq=False)
class Component:
    """One of Y, Cb and Cr."""

    coefficients: Coefficients  # Mode (u, v) of block (r, c) is at [8r + u, 8c + v].
    table: Table  # (8, 8): the quantisation step of each mode.
    identifier: int
    sampling: tuple[int, int]  # Its blocks down and across in one unit of an interleaved scan.
    # The blocks past the right and the bottom edge that fill up such units. None if they are as libjpeg makes them.
    margins: tuple[Coefficients, Coefficients] | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Scan:
    """One pass over the blocks. A baseline file usually has one, and a progressive file about ten."""

    preamble: tuple[Segment, ...]  # The frame header and tables that the file has between the last scan and this.
    header: bytes
    components: tuple[int, ...]  # Indices into the image's.
    slots: tuple[tuple[int, int], ...]  # Each one's DC and AC Huffman table.
    modes: range  # In zigzag order.
    low_bit: int  # Bits below this one are left to later scans.
    refines: bool  # Earlier scans gave the bits above it.
    progressive: bool
    restart_interval: int  # In units; 0 for none.
    tables: HuffmanTables
    # (slots, 256): how often the file used each symbol. Decoding fills it in.
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros((8, 256), np.int64))


@dataclass(frozen=True, eq=False)
class Jpeg:
    """The picture is as stored: `orientation` is not applied, and blocks may reach past `height` and `width`."""

    height: int
    width: int
    components: tuple[Component, ...]
    orientation: int  # As in EXIF: 1 is upright.
    metadata: tuple[Segment, ...] = field(repr=False)  # Only what the picture's look depends on.
    scans: tuple[Scan, ...] = field(repr=False)

    @property
    def luma(self) -> Component:
        return self.components[0]

    def with_luma(self, coefficients: NDArray[np.integer[Any]]) -> "Jpeg":
        """The same image with other luma coefficients."""
        shape = self.luma.coefficients.shape
        if not (
            isinstance(coefficients, np.ndarray) and coefficients.dtype.kind == "i" and coefficients.shape == shape
        ):
            raise StegoError(f"The luma coefficients must be an array of signed integers of shape {shape}.")
        if not _within_range(coefficients):
            raise StegoError(f"A JPEG's coefficients must stay within ±{LARGEST_AC}.")
        luma = replace(self.luma, coefficients=np.ascontiguousarray(coefficients, np.int16))
        return replace(self, components=(luma, *self.components[1:]))


def _within_range(coefficients: NDArray[np.integer[Any]]) -> bool:
    largest = max(int(coefficients.max()), -int(coefficients.min()))
    if not LARGEST_AC < largest <= LARGEST_DC:
        return largest <= LARGEST_AC
    beyond = np.abs(coefficients) > LARGEST_AC
    beyond[::8, ::8] = False
    return not beyond.any()
