"""The faintest mark that comes through the stand-ins for chat apps with a margin."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ganash_tf.carriers.robust import apps, edges, search, trust
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.apps import App, Demand
from ganash_tf.carriers.robust.forecast import Forecast, Plan, Surveyor
from ganash_tf.carriers.robust.grid import Grid
from ganash_tf.carriers.robust.layout import OVERHEAD, SIZES, Key
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.search import Sighting
from ganash_tf.coding import correction
from pipelines.arrays import Floats
from pipelines.parallel import map_on_all_cores

_SHORT_BYTES = 160  # Sealed messages up to this size are made to survive thumbnails.
_SPARE_SHARES = np.array([0.3, 1, 1.2, 0.3])  # Of a demand's spare bits, in each trial.
_LEAST_SCORE = 6.9
_CAPACITY_PSNR = 37
_LEAST_PSNR = 31  # Leaves room for a forecast that was too hopeful.
_MOST_FILL = 0.7  # Of information, in bits for each coefficient.
_ROUNDS = 6
_NEARLY_WHITE = 235


@dataclass(frozen=True)
class Mark:
    plan: Plan
    change: Floats
    margin: float  # Its information over what was aimed for, in the worst trial.


def needed_bits(size: int) -> float:
    """The information at which the code, as measured, nearly always returns a sealed message of this many bytes."""
    return 1.26 * 8 * size + 4 * math.sqrt(8 * size)


class Planner:
    def __init__(self, canvas: Canvas, *, learned: bool) -> None:
        self._canvas, self._learned = canvas, learned
        height, width = canvas.shown.shape[:2]
        every = [Grid(side, grids.shape_of(width / height)) for side in grids.SIDES]
        self._grids = [grid for grid in every if search.fits(grid, (int(0.7 * height), int(0.7 * width)))]
        self._guide_change = functools.cache(lambda key: edges.guide_change(canvas.view, key.guide))
        surveyor = functools.cache(functools.partial(Surveyor, canvas))
        self._forecast = functools.cache(lambda grid, demand: Forecast(surveyor(demand), grid, learned=learned))

    def capacity(self) -> int | None:
        """In bytes of payload, from the forecast alone. None if not even an empty message fits."""
        plans = self._plans(self._grids[-2:], apps.MEDIUM, _CAPACITY_PSNR)
        bits = max((min(plan.bits[1:].min(), _most_bits(plan.grid)) for plan in plans), default=0)
        return max((size - OVERHEAD for size in SIZES if 1.15 * needed_bits(size) <= bits), default=None)

    def demands(self, size: int) -> list[Demand]:
        """What a sealed message of this size should survive: the hardest demand first, then easier ones."""
        short = apps.SHORT_ON_WHITE if np.median(self._canvas.view.levels) > _NEARLY_WHITE else apps.SHORT
        return [short] * (size <= _SHORT_BYTES) + [apps.MEDIUM, apps.LONG]

    def faintest(self, key: Key, sealed: bytes, demand: Demand, boost: float = 1.0) -> Mark | None:
        """The least visible mark that carries the needed and spare bits, times `boost`. Failing that, the nearest."""
        usable = [grid for grid in self._grids if _most_bits(grid) > 8 * len(sealed)]
        usable = usable[:3] if apps.THUMBNAIL in demand.checks else usable[-3:]
        if not (plans := self._plans(usable, demand, _LEAST_PSNR)):
            return None
        aims = boost * (needed_bits(len(sealed)) + demand.spare_bits * _SPARE_SHARES)
        hopes = np.array([plan.bits for plan in plans]) / aims + 1e-6  # (plans, trials)
        errors, visible = np.array([(plan.error, plan.visible_error) for plan in plans]).T
        affordable = errors <= max(_error_at(demand.skipping_psnr), errors.min())
        traits = np.log([(plan.error, plan.step / plan.grid.side**0.6, plan.grid.side) for plan in plans])
        # Each try shows how far off the forecast is, most of all for plans like its own: a weighted mean of logarithms.
        shortfalls, weights = np.zeros(hopes.shape), np.full((len(plans), 1), 0.5)
        tries: dict[int, tuple[Floats, Floats]] = {}
        asked = np.ones(len(aims))
        for attempt in range(_ROUNDS):
            expected = hopes * np.exp(shortfalls / weights)
            # The first trial asks for no more than a faint mark can give.
            asked[0] = min(0.8 * expected[affordable, 0].max(), 1)
            margins = (expected / asked).min(axis=1)
            enough = margins >= (1.04 if tries else 1.2)  # Forecasts tend to be too hopeful.
            index = int(np.where(enough, visible, np.inf).argmin() if enough.any() else margins.argmax())
            if index in tries:
                break
            change, bits = self._tried(plans[index], key, sealed, demand)
            tries[index] = change, bits / aims
            if 0.99 <= (bits / aims / asked).min() <= 1.1 + 0.03 * attempt:
                break
            likeness = 1 / (np.sum((traits - traits[index]) ** 2, axis=1, keepdims=True) + 1e-3)
            shortfalls += likeness * np.log(np.clip(bits / aims / hopes[index], 0.2, 3))
            weights += likeness
        marks = [Mark(plans[index], change, (got / asked).min()) for index, (change, got) in tries.items()]
        passed = [mark for mark in marks if mark.margin >= 0.99]
        if passed:
            return min(passed, key=lambda mark: mark.plan.visible_error)
        return max(marks, key=lambda mark: mark.margin)

    def _plans(self, usable: list[Grid], demand: Demand, least_psnr: float) -> list[Plan]:
        plans = (plan for grid in usable for plan in self._forecast(grid, demand).plans)
        return [plan for plan in plans if 0 < plan.error <= _error_at(least_psnr)]

    def _tried(self, plan: Plan, key: Key, sealed: bytes, demand: Demand) -> tuple[Floats, Floats]:
        """The plan's change, and the bits of information that each trial leaves of it."""
        canvas, layout = self._canvas, key.layout(plan.grid)
        signs = layout.signs(sealed)
        moves = layout.moves(canvas.view.coefficients(plan.grid), signs, plan.step)
        shares = self._forecast(plan.grid, demand).shares(plan)
        change = canvas.change_for(shares * moves) + self._guide_change(key)
        effect = canvas.effect_of(change)

        def bits_after(app: App) -> float:
            found = Sighting(canvas.sent(effect, app), layout, len(sealed), plan.step * app.gain)
            log_odds = trust.log_odds(search.refined(found, with_window=False), learned=self._learned)
            # Bits are no use in a mark that the search would miss. A score's square grows as they do.
            findable = needed_bits(len(sealed)) * (search.score(found) / _LEAST_SCORE) ** 2
            return min(correction.information((log_odds * signs).flat[layout.body]), findable)

        bits = np.array(map_on_all_cores(bits_after, demand.trials))
        if canvas.cover.colour_tags:
            bits[-1] = min(bits[-1], bits_after(apps.TO_SRGB))
        return change, bits


def _most_bits(grid: Grid) -> float:
    return _MOST_FILL * 15 * math.prod(grid.blocks)


def _error_at(psnr: float) -> float:
    return 255**2 / 10 ** (psnr / 10)
