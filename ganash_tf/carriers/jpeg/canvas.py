"""The writer's side: how likely each change to a coefficient should be, and making the changes.

A step d = ±1 from the value x has the weight exp(-λ·cost) · (p(x + d) / p(x))^BALANCE, where the cost is J-UNIWARD's
and p is the network's likelihood. With an exponent of ½, as many coefficients would step from x to x + d as back, and
the cover's own distribution would be kept. The second stage is judged with the first one's changes in place.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.jpeg import blocks, likelihood
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.carriers.jpeg.covers import Cover
from ganash_tf.carriers.jpeg.medium import Coefficients, gray
from ganash_tf.coding.symbols import Symbols
from pipelines.arrays import Floats
from pipelines.costs import juniward, payload
from pipelines.data.keyed_order import Positions
from pipelines.io.jpeg import LARGEST_AC, Jpeg

BALANCE = 0.55  # A little over ½ measures best, as the network knows only part of what a detector can learn.

_BLOCKS_AT_ONCE = 256  # Stays in the processor's cache.
_MOST_TILT = 3.0
_MOST_ENERGY = 30.0  # Products of two weights stay clear of subnormal numbers, which are slow.
_LEAST_DISTANCE = 0.05  # Flat areas often lie exactly between two values, and must not be free to change.
_TWO_STEPS = 1e-4  # Never forbidden, so that any message can be written.
_LEAST_ENERGY = 0.3


class CoefficientCanvas(Coefficients):
    """With a `balance` of 0 the network is not used, and the weights are plain J-UNIWARD's."""

    spread = 64

    def __init__(self, cover: Cover, balance: float = BALANCE) -> None:
        super().__init__(cover.image)
        self._image, self._balance, luma = cover.image, balance, cover.image.luma
        self._steps = luma.table.reshape(1, 64).astype(np.float32)
        self._cover_samples = [samples.copy() for samples in self.samples]
        self._crosses = blocks.crosses(self.rows, self.columns)
        self._costs = blocks.carrying(juniward.costs(luma.coefficients, luma.table)[self.area])
        errors = cover.rounding_errors(self.area)
        self._errors = None if errors is None else blocks.carrying(errors)

    def weights(self, stage: int, positions: Positions, bits: float) -> Floats:
        """(4, n): the weight of each symbol, such that all have about `bits` of entropy."""
        members, modes = np.divmod(positions, np.uint32(len(MODES)))
        is_new = np.diff(members, prepend=~members[:1]) != 0  # A block's samples come in a row.
        numbers = self.stages[stage][members[is_new]]
        places = (is_new.cumsum() - 1) * len(MODES) + modes

        costs = np.tile(self._costs[numbers].take(places), (2, 1))
        tilts = self._tilts(numbers).take(places, axis=1) if self._balance else np.zeros_like(costs)
        if self._errors is not None:
            # A step takes the unrounded value to its mirror image in the rounding threshold, which is this far off.
            errors = self._errors[numbers].take(places)
            distances = np.maximum(1 - 2 * np.stack([errors, -errors]), _LEAST_DISTANCE)
            costs, tilts = costs * distances, tilts * distances
        up, down = _step_weights(costs, tilts, bits)

        by_step = np.stack([np.ones_like(up), up, _TWO_STEPS * up * down, down])
        steps = (gray(np.arange(4))[:, None] - self._cover_samples[stage].take(positions)) & 3
        return np.take_along_axis(by_step, steps, axis=0)

    def write(self, stage: int, positions: Positions, symbols: Symbols) -> None:
        changed = np.flatnonzero(symbols != self.read(stage, positions))
        positions, before = positions[changed], self._cover_samples[stage][positions[changed]]
        steps = (gray(symbols[changed]) - before + 1) % 4 - 1
        after = before + np.where((steps == 2) & (before > 0), -2, steps)
        after -= 4 * np.sign(after) * (np.abs(after) > np.maximum(np.abs(before), LARGEST_AC))
        members, modes = np.divmod(positions, len(MODES))
        self.samples[stage][positions] = self.blocks[self.stages[stage][members], MODES[modes]] = after

    def to_jpeg(self) -> Jpeg:
        plane = self._image.luma.coefficients.copy()
        plane[self.area] = blocks.to_plane(self.blocks, self.columns)
        return self._image.with_luma(plane)

    def _tilts(self, numbers: NDArray[np.intp]) -> Floats:
        """(2, blocks·modes): balance · ln(p(x + d) / p(x)), for a step up and a step down."""
        tilts = np.empty((2, len(numbers), len(MODES)), np.float32)
        steps = np.array([0, 1, -1], np.float32)[:, None, None]
        for start in range(0, len(numbers), _BLOCKS_AT_ONCE):
            part = slice(start, start + _BLOCKS_AT_ONCE)
            shown = likelihood.inputs(self.blocks, self._crosses[numbers[part]], self._steps)
            offsets, *shape = likelihood.predict(likelihood.shipped_weights(), *shown)
            chances = likelihood.of_offsets(offsets + steps, *shape)
            tilts[:, part] = np.minimum(self._balance * np.log(chances[1:] / chances[0]), _MOST_TILT).swapaxes(1, 2)
        return tilts.reshape(2, -1)


def _step_weights(costs: Floats, tilts: Floats, bits: float) -> Floats:
    """(2, n): exp(tilt - λ·cost), at the λ that gives `bits` of entropy. No change has the weight 1."""

    def energies(scale: float) -> Floats:
        return np.minimum(np.float32(scale) * costs - tilts, _MOST_ENERGY)

    def entropy_and_fall(scale: float) -> tuple[float, float]:
        """In nats: ln Z plus the mean energy. It falls by the covariance of energy and λ·cost."""
        energy = energies(scale)
        weights = np.exp(-energy)
        total = 1 + weights[0] + weights[1]
        chances, spent = weights / total, energy + tilts
        mean, mean_spent = np.einsum("kn,kn->n", chances, energy), np.einsum("kn,kn->n", chances, spent)
        fall = np.einsum("kn,kn,kn->", chances, energy, spent) - mean @ mean_spent
        return float(np.log(total).sum() + mean.sum()), float(fall)

    target, cheap = bits * math.log(2), float(np.quantile(costs[0, ::13], 0.2))
    least = _LEAST_ENERGY / cheap
    if entropy_and_fall(least)[0] < target:
        # The network finds almost any change unlikely, as in a flat image. Its tilts must then give way with the costs.
        costs, tilts, cheap = energies(least), np.zeros_like(tilts), 1.0
    return np.exp(-energies(payload.find_scale(entropy_and_fall, target, 4 / cheap, tolerance=0.003)))
