"""The writer's side: how likely each change to a coefficient should be, and making the changes.

A step d = ±1 from the value x has the weight exp(-λ·cost) · (p(x + d) / p(x))^BALANCE, where the cost is J-UNIWARD's
and p is the network's likelihood. With an exponent of ½, as many coefficients would step from x to x + d as back, and
the cover's own distribution would be kept. The second stage is judged with the first one's changes in place.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.jpeg import blocks, likelihood
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.carriers.jpeg.covers import Cover
from ganash_tf.carriers.jpeg.medium import Coefficients, gray
from ganash_tf.coding.polar import LONGEST
from ganash_tf.coding.symbols import Symbols
from pipelines.arrays import Floats
from pipelines.costs import juniward, payload
from pipelines.data.keyed_order import Positions
from pipelines.io import dct
from pipelines.io.jpeg import LARGEST_AC, Jpeg

BALANCE = 0.55  # From 0.5 to 0.6 measures alike; 0.3 and 0.7 are easier to detect.

_NONZERO_PER_BIT = 40  # A short message takes only as many blocks as hold this many non-zero coefficients.
_MOST_COSTED_ALONE = 0.12  # Up to this share of the blocks, their own costs are quicker to find than all.
_BLOCKS_AT_ONCE = 1024  # Fewer make threads wait for each other, and more fall out of the processor's cache.
_MOST_TILT = 3.0
_MOST_ENERGY = 30.0  # Products of two weights stay clear of subnormal numbers, which are slow.
_LEAST_DISTANCE = 0.05  # Flat areas often lie exactly between two values, and must not be free to change.
_TWO_STEPS = 1e-4  # Never forbidden, so that any message can be written.
_MOST_WEIGHED_ENERGY = 7.0  # The network is spared blocks that would change less often than this.
_LEAST_SCALE = 0.25  # Of λ with the network, against λ without it.
_SURVEYED_BITS = 1000


class CoefficientCanvas(Coefficients):
    """For about `bits` of payload. With a `balance` of 0 the network is not used, and the weights are J-UNIWARD's."""

    def __init__(self, cover: Cover, bits: int, balance: float = BALANCE) -> None:
        super().__init__(cover.image)
        self._image, self._balance, luma = cover.image, balance, cover.image.luma
        self._steps = luma.table.reshape(1, 64).astype(np.float32)
        self._cover_samples = [samples.copy() for samples in self.samples]
        self._blocks = blocks.from_plane(luma.coefficients, *self.shape)
        self._crosses = blocks.crosses(*self.shape)
        self._errors = cover.rounding_errors()
        # Where texture is rare, a message must be spread over more blocks to find enough of it.
        self.spread = _NONZERO_PER_BIT * sum(self.sizes) // max(dct.nonzero_ac(luma.coefficients), 1)
        used, self._all_costs = self.spread * bits + len(self.sizes) * LONGEST, None
        if used > _MOST_COSTED_ALONE * sum(self.sizes) or min(self.shape) < juniward.AROUND:
            self._all_costs = blocks.from_plane(juniward.costs(luma.coefficients, luma.table), *self.shape, MODES)

    def weights(self, stage: int, positions: Positions, bits: float) -> Floats:
        """(4, n): the weight of each symbol, such that all have about `bits` of entropy."""
        members = positions // np.uint32(len(MODES))
        starts = np.flatnonzero(np.append(True, members[1:] != members[:-1]))  # A block's samples come in a row.
        members = members.take(starts)
        numbers = self.stages[stage].take(members)
        moves = (np.arange(len(starts)) - members) * len(MODES)  # From a block's place in the stage to that here.
        places = positions + np.repeat(moves, np.diff(starts, append=len(positions)))
        # A piece may begin or end within a block, and is weighed as whole blocks.
        up, down = self._step_weights(numbers, bits * len(numbers) * len(MODES) / len(positions)).reshape(2, -1)

        by_step = np.stack([np.ones_like(up), up, _TWO_STEPS * up * down, down])
        values, weights = self._cover_samples[stage].take(positions), np.empty((4, len(positions)), np.float32)
        for row, remainder in zip(weights, gray(np.arange(4)), strict=True):
            by_step.take(((remainder - values) & 3) * np.intp(len(up)) + places, out=row, mode="wrap")
        return weights

    def write(self, stage: int, positions: Positions, symbols: Symbols) -> None:
        """Give each coefficient its symbol by the least change that stays in range. A change of 2 goes toward zero."""
        before = self._cover_samples[stage].take(positions)
        steps = (gray(symbols) - before + 1) % 4 - 1
        after = before + np.where((steps == 2) & (before > 0), -2, steps)
        after -= 4 * np.sign(after) * (np.abs(after) > np.maximum(np.abs(before), LARGEST_AC))
        members, modes = np.divmod(positions, len(MODES))
        self.samples[stage][positions] = self._blocks[self.stages[stage][members], MODES[modes]] = after

    def to_jpeg(self) -> Jpeg:
        plane = self._image.luma.coefficients.copy()
        blocks.into_plane(plane, self._blocks, *self.shape)
        return self._image.with_luma(plane)

    def _costs(self, numbers: NDArray[np.intp]) -> Floats:
        """(blocks, 28)"""
        if self._all_costs is not None:
            return self._all_costs[numbers]
        luma, places = self._image.luma, np.array(np.divmod(numbers, self.shape[1]))
        return juniward.costs_of_blocks(luma.coefficients, luma.table, places).reshape(-1, 64)[:, MODES]

    def _step_weights(self, numbers: NDArray[np.intp], bits: float) -> Floats:
        """(2, blocks, 28): the weights of a step up and of a step down, where no change has the weight 1."""
        distances = np.ones((2, 1, 1), np.float32)
        if self._errors is not None:
            # A step is as if the unrounded value went to its mirror image across the threshold, which is this far off.
            errors = self._errors[numbers]
            distances = np.maximum(1 - 2 * np.stack([errors, -errors]), _LEAST_DISTANCE)
        costs = self._costs(numbers) * distances
        tilts = np.zeros_like(costs)
        costs *= _scale(costs, tilts, bits)
        if self._balance:
            likely = np.flatnonzero(np.minimum(*costs).min(axis=1) < _MOST_WEIGHED_ENERGY)
            tilts[:, likely] = self._tilts(numbers[likely])
            tilts *= distances
            scale = _scale(costs, tilts, bits, start=1)
            if scale < _LEAST_SCALE:
                # The network finds nearly every change unlikely, as in a flat image, so it must give way too.
                costs, tilts = _LEAST_SCALE * costs - tilts, np.zeros_like(tilts)
                scale = _scale(costs, tilts, bits, start=1)
            costs = scale * costs - tilts
        return np.exp(-np.minimum(costs, _MOST_ENERGY))

    def _tilts(self, numbers: NDArray[np.intp]) -> Floats:
        """(2, blocks, 28): balance · ln(p(x + d) / p(x)), for a step up and a step down."""
        tilts = np.empty((2, len(numbers), len(MODES)), np.float32)
        steps = np.array([0, 1, -1], np.float32)[:, None, None]
        for start in range(0, len(numbers), _BLOCKS_AT_ONCE):
            part = slice(start, start + _BLOCKS_AT_ONCE)
            shown = likelihood.inputs(self._blocks, self._crosses[numbers[part]], self._steps)
            offsets, *shape = likelihood.predict(likelihood.shipped_weights(), *shown)
            chances = likelihood.of_offsets(offsets + steps, *shape)
            tilts[:, part] = np.minimum(self._balance * np.log(chances[1:] / chances[0]), _MOST_TILT).swapaxes(1, 2)
        return tilts


def _scale(costs: Floats, tilts: Floats, bits: float, start: float | None = None) -> float:
    """The λ at which steps with the weights exp(tilt - λ·cost) have about `bits` of entropy."""
    # A stride that shares no factor with 28 meets all modes alike.
    stride = next(step for step in itertools.count(int(bits / _SURVEYED_BITS)) if math.gcd(step, len(MODES)) == 1)
    few_costs, few_tilts = (part.reshape(2, -1)[:, ::stride].copy() for part in (costs, tilts))

    def weights_at(scale: float) -> Floats:
        weights = np.ones((3, few_costs.shape[1]), np.float32)
        np.exp(np.maximum(few_tilts - scale * few_costs, -_MOST_ENERGY), out=weights[1:])
        return weights

    if start is None:
        start = 4 / float(np.partition(few_costs[0], rank := few_costs.shape[1] // 10)[rank])
    return payload.fit(weights_at, bits * few_costs.size / costs.size, start, tolerance=0.01)
