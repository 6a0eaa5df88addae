"""The faintest mark that comes through the stand-ins for chat apps with a margin."""

import math
from dataclasses import dataclass

from ganash_tf.carriers.robust import apps, search, trust
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.apps import App, Demand
from ganash_tf.carriers.robust.forecast import Forecast, Plan, Surveyor
from ganash_tf.carriers.robust.grid import Grid
from ganash_tf.carriers.robust.layout import OVERHEAD, SIZES, Key
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.search import Sighting
from ganash_tf.coding import correction
from pipelines.arrays import Floats

_SHORT_BYTES = 160  # Sealed messages up to this size are made to survive thumbnails and crops.
_MARGINS = {apps.SHORT: 1.3, apps.MEDIUM: 1.15, apps.LONG: 1.15}  # Information, over what the code needs.
_LEAST_SCORE = 8.5
_CAPACITY_ERROR = 255**2 / 10**3.7  # 37 dB. Where the forecast is too hopeful, a mark may go on to...
_MOST_ERROR = 255**2 / 10**3.1  # ...31 dB.
_MOST_FILL = 0.7  # Of information, in bits for each coefficient.
_ROUNDS = 6


@dataclass(frozen=True)
class Mark:
    plan: Plan
    change: Floats
    margin: float  # In the harshest trial. At 1, it has just the margin that was asked for.


def needed_bits(size: int) -> float:
    """The information at which the code, as measured, nearly always returns a sealed message of this many bytes."""
    return 1.22 * 8 * size + 4 * math.sqrt(8 * size)


def demands(size: int) -> list[Demand]:
    """What to try for, the most first."""
    return [apps.SHORT] * (size <= _SHORT_BYTES) + [apps.MEDIUM, apps.LONG]


class Planner:
    def __init__(self, canvas: Canvas, *, learned: bool) -> None:
        self._canvas, self._surveyor, self._learned = canvas, Surveyor(canvas), learned
        height, width = canvas.shown.shape[:2]
        every = [Grid(side, grids.shape_of(width / height)) for side in grids.SIDES]
        self._grids = [grid for grid in every if search.fits(grid, (int(0.7 * height), int(0.7 * width)))]

    def capacity(self) -> int | None:
        """In bytes of payload. None if not even an empty message fits."""
        bits = max(
            (
                min(plan.bits, _most_bits(grid))
                for grid in self._grids[-2:]
                for plan in Forecast(self._surveyor, grid, apps.MEDIUM, learned=self._learned).plans
                if plan.error <= _CAPACITY_ERROR
            ),
            default=0,
        )
        return max((size - OVERHEAD for size in SIZES if 1.3 * needed_bits(size) <= bits), default=None)

    def faintest(self, key: Key, sealed: bytes, demand: Demand, boost: float = 1.0) -> Mark | None:
        """The least visible mark with the margin, times `boost`, or else the one that came nearest to it."""
        needed = boost * _MARGINS[demand] * needed_bits(len(sealed))
        usable = [grid for grid in self._grids if _most_bits(grid) > 8 * len(sealed)]
        if demand is apps.SHORT:
            usable = [grid for grid in usable if grid.side in search.CROP_SIDES]
        forecasts = {grid: Forecast(self._surveyor, grid, demand, learned=self._learned) for grid in usable[-2:]}
        plans = [plan for forecast in forecasts.values() for plan in forecast.plans if plan.error <= _MOST_ERROR]
        if not plans:
            return None
        strongest = max(plans, key=lambda plan: plan.bits)
        marks: list[Mark] = []
        aim = 1.3 * needed
        for _ in range(_ROUNDS):
            enough = (plan for plan in plans if plan.bits >= aim)
            plan = min(enough, key=lambda plan: plan.visible_error, default=strongest)
            if any(mark.plan is plan for mark in marks):
                break
            marks.append(mark := self._tried(forecasts[plan.grid], plan, key, sealed, demand, needed))
            if 1 <= mark.margin <= 1.2:
                break
            aim = plan.bits * min(max(1.08 / max(mark.margin, 0.01), 0.5), 2) ** 0.8
        passed = [mark for mark in marks if mark.margin >= 1]
        if passed:
            return min(passed, key=lambda mark: mark.plan.visible_error)
        return max(marks, key=lambda mark: mark.margin)

    def _tried(self, forecast: Forecast, plan: Plan, key: Key, sealed: bytes, demand: Demand, needed: float) -> Mark:
        canvas, layout = self._canvas, key.layout(plan.grid)
        signs = layout.signs(sealed)
        moves = layout.moves(canvas.view.coefficients(plan.grid), signs, plan.step)
        change = canvas.change_for(forecast.shares(plan) * moves)
        effect, margin = canvas.effect_of(change), math.inf
        for app in filter(self._matters, demand.trials):
            found = Sighting(canvas.sent(effect, app), layout, len(sealed), plan.step * app.gain)
            log_odds = trust.log_odds(search.refined(found, edges=False), learned=self._learned)
            bits = correction.information((log_odds * signs).flat[layout.body])
            margin = min(margin, bits / needed, (search.score(found) / _LEAST_SCORE) ** 2)
            if margin < 0.8:  # The next round must be stronger anyway.
                break
        return Mark(plan, change, margin)

    def _matters(self, app: App) -> bool:
        if app.edit == "sRGB":
            return bool(self._canvas.cover.colour_tags)
        return app.edit != "grey" or not self._canvas.is_grey


def _most_bits(grid: Grid) -> float:
    return _MOST_FILL * 15 * math.prod(grid.blocks)
