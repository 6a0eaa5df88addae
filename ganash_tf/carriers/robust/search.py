"""Finding a mark: its grid, step and size, which way up it lies, and where the photo's edges were."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ganash_tf.carriers.robust import edges
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.grid import WHOLE, Grid, Window
from ganash_tf.carriers.robust.layout import SIZES, STEPS, Key, Layout
from ganash_tf.carriers.robust.view import View, marking_odds
from pipelines.arrays import Floats

# A score is the pilots' agreement, in standard deviations of what an unmarked image gives.
WORTH_READING = 5.0  # Chance reaches this in about one search of ten.
CERTAIN = 7.5  # And this in fewer than one of ten million.

_ANY_STEP = np.geomspace(0.75 * STEPS[0], 1.3 * STEPS[-1], 120, dtype=np.float32)  # Contrast scales the step.
_FLIPS = [Window(*down, *across) for down, across in itertools.product([(0.0, 1.0), (1.0, 0.0)], repeat=2)]
_ROUNDING = 1.02  # A resize may round the ratio of width to height by this much.
_NEWTON_STEPS = 10


@dataclass(frozen=True)
class Sighting:
    view: View
    layout: Layout
    size: int  # Of the sealed message.
    step: float
    window: Window = WHOLE
    sharpening: float = 0.0
    score: float = 0.0

    def in_steps(self) -> Floats:
        """(down, across, 15): the coefficients, divided by the step."""
        return self.view.coefficients(self.layout.grid, self.window, self.sharpening) / np.float32(self.step)

    @property
    def pilot_signs(self) -> Floats:
        return self.layout.pilot_signs[SIZES.index(self.size)]


def whole(view: View, key: Key) -> Iterator[Sighting]:
    """Marks that may fill the image, in any of its eight turns and mirror images."""
    for transpose in (False, True):
        turned = view.transposed() if transpose else view
        for window in _FLIPS:
            yield from _within(turned, key, window)


def anywhere(view: View, key: Key) -> Iterator[Sighting]:
    """Marks that may fill the image, lie inside a border, or have been cropped. The cheaper searches come first."""
    yield from whole(view, key)
    views = [view]
    # A chat shows a photo in a bubble, on a background.
    while len(views) < 3 and (inside := edges.without_border(views[-1])) is not None:
        views.append(inside)
        yield from _within(inside, key, WHOLE)
    for cropped in views[:2]:  # Where the photo was as plain as its border, some of it went with that.
        for window in edges.crops(cropped, key.guide):
            yield from _within(cropped, key, window)


def at_a_glance(view: View, key: Key) -> bool:
    """Whether a clear mark fills the image or lies inside one border, as it is shown. Far cheaper than `anywhere`."""
    parts = filter(None, (view, edges.without_border(view)))
    return any(found.score >= CERTAIN for part in parts for found in _within(part, key, WHOLE))


def _within(view: View, key: Key, window: Window) -> Iterator[Sighting]:
    ratio = view.ratio * abs((window.right - window.left) / (window.bottom - window.top))
    shapes = {grids.shape_of(ratio * factor) for factor in (1 / _ROUNDING, _ROUNDING)}
    for shape, side in itertools.product(shapes, grids.SIDES):
        if fits(grid := Grid(side, shape), view.luma.shape):
            found = _best_of(view, key.layout(grid), window, _ANY_STEP)
            # Pilots hold about score² / (2 ln 2) bits. Most chance matches name a size far beyond what that implies.
            bits = found.score**2 / 1.4 * found.layout.room / len(found.layout.pilots)
            if found.score >= CERTAIN or (found.score >= WORTH_READING and 3 * bits >= 8 * found.size):
                yield found


def fits(grid: Grid, shape: tuple[int, ...]) -> bool:
    return grid.size[0] <= shape[0] and grid.size[1] <= shape[1]


def score(found: Sighting) -> float:
    """What a search would give for this mark, whose size and window are known."""
    return _best_of(found.view, found.layout, found.window, found.step * np.geomspace(0.8, 1.2, 18, dtype="f4")).score


def refined(found: Sighting, *, with_window: bool) -> Sighting:
    """With the step, the sharpening and, if asked, the window that suit the pilots best."""
    layout, pilots = found.layout, found.layout.pilots
    wanted = layout.dither.flat[pilots] + (1 - found.pilot_signs) / 4
    # The unknowns are in these units, which are about how far off each may be.
    pixel = 1 / np.repeat(layout.grid.size, 2)
    units = np.array([0.14, *(0.15 * pixel if with_window else ())])

    def moved(by: Floats) -> Sighting:
        change = (by * units).tolist()
        window = Window(*(np.array(found.window) + change[1:]).tolist()) if with_window else found.window
        return replace(found, sharpening=found.sharpening + change[0], window=window)

    values = found.in_steps().flat[pilots]
    nudges = 0.3 * np.eye(len(units), dtype=np.float32)
    slopes = np.array([0.05 * values, *((moved(by).in_steps().flat[pilots] - values) / 0.3 for by in nudges)])
    weights = _place_weights(found.view, layout, found.window)
    # Newton's method on Σ weight · cos(2π error) - |unknowns|² / 2. Pilots that hang on the unknowns count less at
    # first, since they may be off by whole steps.
    unknowns, reach = np.zeros(len(slopes), np.float32), (slopes**2).sum(axis=0)
    for doubt in np.geomspace(8, 0.25, _NEWTON_STEPS):
        errors = 2 * np.pi * (values + unknowns @ slopes - wanted)
        weighted = 2 * np.pi * slopes * weights / (1 + doubt * reach)
        curvature = np.pi * weighted @ slopes.T + np.eye(len(slopes))
        unknowns -= np.linalg.solve(curvature, weighted @ np.sin(errors) + unknowns)
    return replace(moved(unknowns[1:]), step=found.step / (1 + 0.05 * float(unknowns[0])))


def _best_of(view: View, layout: Layout, window: Window, steps: Floats) -> Sighting:
    """The step and the size that the pilots agree with best."""
    values = view.coefficients(layout.grid, window).flat[layout.pilots] / steps[:, None]  # (steps, pilots)
    # A large coefficient moves furthest when the gain is not quite right.
    weights = _place_weights(view, layout, window) / (1 + values**2 / 8)
    votes = weights * np.cos(np.float32(2 * np.pi) * (values - layout.dither.flat[layout.pilots]))
    scores = votes @ layout.pilot_signs.T / (np.linalg.norm(votes, axis=1, keepdims=True) + 1e-9)
    step, size = np.unravel_index(scores.argmax(), scores.shape)
    return Sighting(view, layout, SIZES[size], float(steps[step]), window, score=float(scores[step, size]))


def _place_weights(view: View, layout: Layout, window: Window) -> Floats:
    return marking_odds(view.block_activity(layout.grid, window).flat[layout.pilot_blocks])
