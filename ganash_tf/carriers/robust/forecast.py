"""Where and how strongly to mark: what each block would carry, against how much the mark would show there.

A coefficient moves a *share* of the way to its place on the lattice. Moving all the way wastes distortion.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ganash_tf.carriers.robust import trust
from ganash_tf.carriers.robust.apps import Demand
from ganash_tf.carriers.robust.grid import Grid
from ganash_tf.carriers.robust.layout import STEPS
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.view import luma_of, per_block, resized
from pipelines.arrays import Floats

SHARES = np.array([0, 0.45, 0.58, 0.72, 0.86, 1], np.float32)
_PRICES = np.geomspace(1, 3e5, 56, dtype=np.float32)  # Of one bit, in visible error.
_HIDING_ACTIVITY = 1.6  # Below this activity, in levels, a mark soon shows.
_SAMPLED_BLOCKS = 500


@dataclass(frozen=True)
class Plan:
    grid: Grid
    step: float
    price: float
    bits: float  # Of information, as forecast.
    error: float  # Mean squared, in levels.
    visible_error: float


def agreement(outlook: Any, share: Any, step: Any, xp: Any = np) -> Any:
    """The mean cosine of the angle by which a block's coefficients will miss their places. `xp` is NumPy or Keras's.

    An outlook's last axis holds the logs of three things: the part of a move that clipping loses, over the part that
    it keeps; the size of move that compression half erases; and the noise. With r the share that arrives,
    the mean is sinc(1 - r) · exp(-2π² noise² / step²).
    """
    lost, erased, noise = (xp.exp(outlook[..., index]) for index in range(3))
    move = share * step
    miss = math.pi * (1.0001 - share / (1 + lost) * move**2 / (move**2 + erased**2))
    return xp.sin(miss) / miss * xp.exp(-2 * math.pi**2 * xp.minimum(noise / step, 1.0) ** 2)


class Surveyor:
    """Maps of all that decides what a part of the cover can carry."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, view = canvas, canvas.view
        colours = resized(canvas.reduced, view.map_size).astype(np.float32)
        chroma = colours[..., 0] - colours[..., colours.shape[2] // 2]
        skipped = luma_of(resized(canvas.shown, view.map_size, cv2.INTER_LINEAR))
        self._energies = [
            (view.levels - cv2.blur(view.levels, (3, 3))) ** 2,
            (skipped - view.levels) ** 2,
            (chroma - cv2.blur(chroma, (9, 9))) ** 2,
        ]

    def features(self, grid: Grid, demand: Demand) -> Floats:
        """(down, across, 15): the network's input."""
        canvas, view = self.canvas, self.canvas.view
        energy = view.coefficients(grid) ** 2
        energies = [energy.mean(axis=2), energy[..., 9:].mean(axis=2), *(per_block(e, grid) for e in self._energies)]
        longest = max(canvas.shown.shape[:2])
        arriving = min(demand.trials[0].long_side, longest)
        blocks = [
            *(per_block(plane, grid) for plane in (*canvas.room, canvas.opacity)),
            np.log(max(grid.size) / arriving) + 1,
            np.log(longest / arriving),
            np.log(demand.trials[0].long_side / 800),
            np.log(grid.side / 36),
            np.log(view.block_activity(grid)) / 2,
            per_block(view.levels, grid) / 128 - 1,
            per_block(view.levels > 230, grid),
            *(np.log(part + 0.05) / 4 for part in energies),
        ]
        return np.stack(np.broadcast_arrays(*blocks), axis=2, dtype=np.float32)


def plain_outlook(features: Floats) -> Floats:
    """The network's stand-in: it knows of clipping, and takes compression to be the same everywhere."""
    kept = features[..., :2].mean(axis=2) * features[..., 2]
    log_scale = features[..., 3] - 1
    return np.stack([np.log((1.01 - kept) / (kept + 0.01)), log_scale + 1.0, log_scale + 1.25], axis=2)


class Forecast:
    """Every plan for one grid: each step, with each block marked as far as its bits are worth at each price."""

    def __init__(self, surveyor: Surveyor, grid: Grid, demand: Demand, *, learned: bool) -> None:
        features = surveyor.features(grid, demand)
        outlook = trust.network("outlook")(features[None])[0] if learned else plain_outlook(features)
        self.grid, self._outlook = grid, outlook.reshape(-1, 3)
        # The calmest part of a block decides how much a mark shows in it.
        self._exposure = per_block((_HIDING_ACTIVITY / surveyor.canvas.view.activity) ** 3, grid).ravel()
        self._opaque = features[..., 2].ravel() > 0.5
        count = len(self._exposure)
        sample = np.random.default_rng(0).permutation(count)[:_SAMPLED_BLOCKS]
        self.plans = []
        for step in STEPS.tolist():
            bits, error, visible = self._options(step, sample)
            best = (_PRICES[:, None, None] * bits.T - visible.T).argmax(axis=2)  # (prices, blocks)
            means = [part[best, np.arange(len(sample))].mean(axis=1).tolist() for part in (bits, error, visible)]
            self.plans += [
                Plan(grid, step, price, 15 * count * mean_bits, *errors)
                for price, mean_bits, *errors in zip(_PRICES.tolist(), *means, strict=True)
            ]

    def shares(self, plan: Plan) -> Floats:
        """(down, across, 1)"""
        bits, _, visible = self._options(plan.step, slice(None))
        return SHARES[(plan.price * bits - visible).argmax(axis=0)].reshape(*self.grid.blocks, 1)

    def _options(self, step: float, blocks: Any) -> tuple[Floats, Floats, Floats]:
        """Each (shares, blocks), for one coefficient: its information, its squared error, and how much that shows."""
        squared = np.minimum(agreement(self._outlook[blocks], SHARES[:, None], step) ** 2, 0.99)
        bits = (1 - np.exp(-squared / (1 - squared) ** 0.8 / math.log(2))) * self._opaque[blocks]
        error = np.broadcast_to((SHARES[:, None] * step) ** 2 / 12 * 15 / 16, bits.shape)
        return bits, error, error * (1 + self._exposure[blocks] * (1 + error) / 2)
