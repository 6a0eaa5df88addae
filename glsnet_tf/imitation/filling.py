"""Tools that start at one edge of the image, and stop where the message ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glsnet_tf.inputs.samples import Pair, Samples, Window
from pipelines.arrays import Floats

# For each edge: the axis along which the tool advances, and its direction.
EDGES = {"top": (0, 1), "left": (1, 1), "bottom": (0, -1), "right": (1, -1)}
_LEAST_MISSING = 12.0  # Changes that the unused end of an image would have had, if the tool had gone on.


@dataclass(frozen=True)
class Filling:
    edge: str
    density: float  # The share of the samples that it changes where it passes.

    def used(self, pair: Pair) -> Window:
        """The lines that the tool has filled, without the last, which it seldom finishes."""
        axis, direction = EDGES[self.edge]
        height, width = pair.cover.values.shape[:2]
        changes = _by_line(pair.cover.values != pair.stego.values, self.edge, pair.cover.grid)
        length, total = max(int(np.flatnonzero(changes)[-1]), 1) * pair.cover.grid, (height, width)[axis]
        lines = slice(0, length) if direction > 0 else slice(total - length, total)
        return (slice(0, height), lines) if axis else (lines, slice(0, width))

    def left_for(self, piece: Samples, changes: float) -> float:
        """Of a whole image's changes, those that are still to be made when the tool reaches this piece's lines."""
        axis, direction = EDGES[self.edge]
        whole, start = (piece.whole.height, piece.whole.width), (piece.top, piece.left)[axis]
        lines_before = start if direction > 0 else whole[axis] - start - piece.values.shape[axis]
        passed = lines_before * whole[1 - axis] * piece.values.shape[2] * self.density
        return (changes - passed) * piece.values.shape[1 - axis] / whole[1 - axis]

    def cut_off(self, piece: Samples, chances: Floats, changes: float) -> Floats:
        """The chances, with none past the line in which the whole image's changes are used up."""
        axis, direction = EDGES[self.edge]
        lines = _by_line(chances, self.edge, piece.grid)
        shares = ((self.left_for(piece, changes) - lines.cumsum() + lines) / (lines + 1e-9)).clip(0, 1)
        return chances * np.expand_dims(shares[::direction].repeat(piece.grid).astype(np.float32), (1 - axis, 2))


def fit_filling(pairs: Sequence[Pair]) -> Filling | None:
    """The edge from which the pairs are filled, or None if their changes are spread over the whole image."""
    busy = list(map(_busy_places, pairs))
    missing = {
        edge: float(np.quantile([_missing(pair, edge, marks) for pair, marks in zip(pairs, busy, strict=True)], 0.25))
        for edge in EDGES
    }
    edge = max(missing, key=missing.__getitem__)
    if missing[edge] < _LEAST_MISSING:
        return None
    used = [pair.cut(Filling(edge, math.nan).used(pair)) for pair in pairs]
    return Filling(edge, float(np.mean([np.mean(pair.changes != 0) for pair in used])))


def _busy_places(pair: Pair) -> NDArray[np.bool_]:
    """Those whose surroundings are as busy as a change's usually are. An adaptive tool, too, leaves a sky alone."""
    cover = pair.cover.pixels()
    grey = np.ascontiguousarray(cover[..., cover.shape[2] // 2])
    busyness = cv2.blur(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), (9, 9))[..., None]
    return busyness >= np.median(busyness[(pair.cover.values != pair.stego.values).any(axis=2)])


def _missing(pair: Pair, edge: str, busy: NDArray[np.bool_]) -> float:
    """How many changes are missing in the busy places after the last one, if the changes start at the edge."""
    grid, changed = pair.cover.grid, pair.cover.values != pair.stego.values
    lines = np.flatnonzero(_by_line(changed, edge, grid))
    places, hits, end = _by_line(busy, edge, grid), _by_line(busy & changed, edge, grid), lines[-1] + 1
    rate = hits.sum() / max(places[:end].sum(), 1)
    starts_at_edge = rate * places[: lines[0]].sum() < _LEAST_MISSING
    return float(rate * places[end:].sum()) if starts_at_edge and end < 0.95 * len(hits) else 0.0


def _by_line(plane: NDArray[Any], edge: str, grid: int) -> NDArray[Any]:
    """Sums over each line of pixels or blocks, counted from the edge."""
    axis, direction = EDGES[edge]
    return plane.sum(axis=(1 - axis, 2)).reshape(-1, grid).sum(axis=1)[::direction]
