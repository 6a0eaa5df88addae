"""Where and how strongly to mark: what each block would carry, against how much the mark would show there.

A coefficient moves a *share* of the way to its place on the lattice. Moving all the way wastes distortion.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from ganash_tf.carriers.robust import trust
from ganash_tf.carriers.robust.apps import REC_709, SHORT_ON_WHITE, Demand
from ganash_tf.carriers.robust.grid import Grid
from ganash_tf.carriers.robust.layout import STEPS
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.view import View, per_block, resized
from pipelines.arrays import Floats
from pipelines.io.images import luma_of

SHARES = np.array([0, 0.45, 0.58, 0.72, 0.86, 1], np.float32)
TRIALS = 4
_PRICES = np.geomspace(1.5, 1e5, 80, dtype=np.float32)  # Of one bit, in visible error.
_HIDING_ACTIVITY = 1.1  # Below this activity, in levels, a mark soon shows.
_SAMPLED_BLOCKS = 400


@dataclass(frozen=True, eq=False)
class Plan:
    grid: Grid
    step: float
    price: float
    bits: Floats  # Of information, as forecast for each trial.
    error: float  # Mean squared, in levels.
    visible_error: float


def agreement(outlook: Any, share: Any, step: Any, xp: Any = np) -> Any:
    """(..., trials): the mean cosine of the angle by which a block's coefficients will miss their places.

    An outlook's last axis holds, for each trial, the logs of three things: the part of a move that clipping loses, over
    the part that it keeps; the size of move that compression half erases; and the noise. With r the share that arrives,
    the mean is sinc(1 - r) · exp(-2π² noise² / step²). `xp` is NumPy, or Keras's `ops` in training.
    """
    lost, erased, noise = xp.split(xp.exp(outlook), 3, axis=-1)
    move = share * step
    miss = math.pi * (1.0001 - share / (1 + lost) * move**2 / (move**2 + erased**2))
    return xp.sin(miss) / miss * xp.exp(-2 * math.pi**2 * xp.minimum(noise / step, 1.0) ** 2)


class Surveyor:
    """Maps of all that decides what a part of the cover can carry in a demand's trials."""

    def __init__(self, canvas: Canvas, demand: Demand) -> None:
        self.canvas, self.demand, view = canvas, demand, canvas.view
        skipped, averaged = (
            luma_of(canvas.resized_by(replace(demand.trials[0], resampler=name))).astype(np.float32)
            for name in ("skipping", "area")
        )
        self._fine_energies = [(skipped - averaged) ** 2, (averaged - cv2.blur(averaged, (3, 3))) ** 2]
        colours = resized(canvas.reduced, view.map_size)
        other = colours if canvas.is_grey else np.atleast_3d(cv2.transform(colours, REC_709)).astype(np.uint8)
        self._greys = View(luma_of(colours)), View(luma_of(other))

    def features(self, grid: Grid) -> Floats:
        """(down, across, 14): the network's input."""
        canvas, view, long_side = self.canvas, self.canvas.view, self.demand.trials[0].long_side
        energy = view.coefficients(grid) ** 2
        energies = [
            energy.mean(axis=2),
            energy[..., 9:].mean(axis=2),
            np.mean((self._greys[0].coefficients(grid) - self._greys[1].coefficients(grid)) ** 2, axis=2),
            *(per_block(fine, grid) for fine in self._fine_energies),
        ]
        blocks = [
            *(per_block(plane, grid) for plane in (*canvas.room, canvas.opacity)),
            np.log(max(grid.size) / min(long_side, max(canvas.shown.shape[:2]))) + 1,
            np.log(long_side / 800),
            np.log(grid.side / 36),
            np.log(view.block_activity(grid)) / 2,
            per_block(view.levels, grid) / 128 - 1,
            per_block(view.levels > 230, grid),
            *(np.log(part + 0.05) / 4 for part in energies),
        ]
        return np.stack(np.broadcast_arrays(*blocks), axis=2, dtype=np.float32)


def plain_outlook(features: Floats) -> Floats:
    """The network's stand-in: it knows of clipping, skipped pixels and grey, and takes compression to be even."""
    kept = features[..., :2].mean(axis=2) * features[..., 2]
    scale, grey, skipped = np.exp(features[..., 3] - 1), np.exp(4 * features[..., 11]), np.exp(4 * features[..., 12])
    variances = [scale**2 * (13 + skipped), scale**2 * 16, scale**2 * 10, scale**2 * 3 + grey]
    parts = [(1.01 - kept) / (kept + 0.01)] * TRIALS + [2.7 * scale] * TRIALS + list(np.sqrt(variances))
    return np.log(np.stack(parts, axis=2))


class Forecast:
    """Every plan for one grid: each step, with each block marked as far as its bits are worth at each price."""

    def __init__(self, surveyor: Surveyor, grid: Grid, *, learned: bool) -> None:
        features = surveyor.features(grid)
        outlook = trust.network("outlook")(features[None])[0] if learned else plain_outlook(features)
        if surveyor.demand is SHORT_ON_WHITE:  # The network knows the second trial only as one that brightens.
            outlook[..., 1::TRIALS] = outlook[..., ::TRIALS]
        self.grid, self._outlook = grid, outlook.reshape(-1, 3 * TRIALS)
        # The calmest part of a block decides how much a mark shows in it.
        self._exposure = per_block((_HIDING_ACTIVITY / surveyor.canvas.view.hiding) ** 3, grid).ravel()
        self._opaque = features[..., 2].reshape(-1, 1) > 0.5
        count, random = len(self._exposure), np.random.default_rng(0)
        # Or, in a plain cover, all blocks would be marked from the same price on.
        self._bias = random.uniform(0.85, 1.15, count).astype(np.float32)
        sample = random.permutation(count)[:_SAMPLED_BLOCKS]
        self.plans = []
        for step in (step for step in STEPS.tolist() if 1 / 16 < step / grid.side < 1.3):
            bits, worth, error, visible = self._options(step, sample)
            chosen = (_PRICES[:, None, None] * worth.T - visible.T).argmax(axis=2), np.arange(len(sample))
            totals = 15 * count * bits[chosen].mean(axis=1)
            errors = (part[chosen].mean(axis=1).tolist() for part in (error, visible))
            self.plans += [Plan(grid, step, *rest) for rest in zip(_PRICES.tolist(), totals, *errors, strict=True)]

    def shares(self, plan: Plan) -> Floats:
        """(down, across, 1)"""
        _, worth, _, visible = self._options(plan.step, slice(None))
        return SHARES[(plan.price * worth - visible).argmax(axis=0)].reshape(*self.grid.blocks, 1)

    def _options(self, step: float, blocks: Any) -> tuple[Floats, Floats, Floats, Floats]:
        """For one coefficient, by share and block: its bits in each trial, their worth, its error, and how it shows."""
        squared = np.minimum(agreement(self._outlook[blocks], SHARES[:, None, None], step) ** 2, 0.99)
        bits = (1 - np.exp(-squared / (1 - squared) ** 0.8 / math.log(2))) * self._opaque[blocks]
        worth = (0.7 * bits.min(axis=2) + 0.3 * bits.mean(axis=2)) * self._bias[blocks]
        error = np.broadcast_to((SHARES[:, None] * step) ** 2 / 12 * 15 / 16, worth.shape)
        return bits, worth, error, error * (1 + self._exposure[blocks] * (0.5 + error) / 2)
