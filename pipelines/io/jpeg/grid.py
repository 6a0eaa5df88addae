"""Where an image's blocks lie in memory, and the order in which a scan visits them.

An interleaved scan goes through units that hold a few blocks of each component, so planes are padded to whole units.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.io.dct import ZIGZAG, Coefficients
from pipelines.io.jpeg.image import Component, Scan


class Grid:
    """The padded planes of all components, one after another in one flat array."""

    def __init__(self, height: int, width: int, samplings: Sequence[tuple[int, int]]) -> None:
        self._samplings = samplings
        down, across = (8 * max(factors) for factors in zip(*samplings, strict=True))
        self._units = -(-height // down), -(-width // across)
        self._visible = [(-(-height * rows // down), -(-width * columns // across)) for rows, columns in samplings]
        self._shapes = [(8 * rows * self._units[0], 8 * columns * self._units[1]) for rows, columns in samplings]
        self._starts = np.cumsum([0] + [rows * columns for rows, columns in self._shapes]).tolist()
        self.size: int = self._starts[-1]

    def visits(self, scan: Scan) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """What a scan's loop needs to find its way.

        (units, blocks per unit): where each block starts in the flat array.
        (blocks per unit, 3): each block's component, DC slot and AC slot.
        (blocks per unit, 64): how far each mode, in zigzag order, lies from the block's start.
        """
        alone = len(scan.components) == 1  # Then a unit is one block, and the padding is left out.
        starts, members, steps = [], [], []
        for index, slots in zip(scan.components, scan.slots, strict=True):
            rows, columns = self._visible[index] if alone else self._units
            down, across = (1, 1) if alone else self._samplings[index]
            stride = self._shapes[index][1]
            corners = np.add.outer(8 * down * stride * np.arange(rows), 8 * across * np.arange(columns)).ravel()
            for row, column in np.ndindex(down, across):
                starts.append(corners + (self._starts[index] + 8 * (row * stride + column)))
                members.append((index, *slots))
                steps.append(ZIGZAG[0] * stride + ZIGZAG[1])
        return np.stack(starts, axis=1), np.array(members), np.array(steps)

    def split(self, flat: Coefficients, index: int) -> tuple[Coefficients, tuple[Coefficients, Coefficients] | None]:
        """One component's coefficients and margins. This overwrites the margins in `flat`."""
        inside, right, bottom = self._parts(flat, index)
        margins = right.copy(), bottom.copy()
        self._fill_margins(flat, index)
        usual = np.array_equal(right, margins[0]) and np.array_equal(bottom, margins[1])
        return np.ascontiguousarray(inside), None if usual else margins

    def join(self, components: Sequence[Component]) -> Coefficients:
        flat = np.empty(self.size, np.int16)
        for index, component in enumerate(components):
            inside, right, bottom = self._parts(flat, index)
            inside[:] = component.coefficients
            if component.margins is None:
                self._fill_margins(flat, index)
            else:
                right[:], bottom[:] = component.margins
        return flat

    def _plane(self, flat: Coefficients, index: int) -> Coefficients:
        return flat[self._starts[index] : self._starts[index + 1]].reshape(self._shapes[index])

    def _parts(self, flat: Coefficients, index: int) -> tuple[Coefficients, Coefficients, Coefficients]:
        plane, (height, width) = self._plane(flat, index), (8 * blocks for blocks in self._visible[index])
        return plane[:height, :width], plane[:height, width:], plane[height:]

    def _fill_margins(self, flat: Coefficients, index: int) -> None:
        """As libjpeg does: flat blocks with the DC of the block coded before. A stale copy would betray a change."""
        _, right, bottom = self._parts(flat, index)
        right[:], bottom[:] = 0, 0
        dc = self._plane(flat, index)[::8, ::8]
        (rows, columns), across = self._visible[index], self._samplings[index][1]
        dc[:rows, columns:] = dc[:rows, columns - 1 : columns]
        dc[rows:] = dc[rows - 1, across - 1 :: across].repeat(across)
