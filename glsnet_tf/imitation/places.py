"""Which samples a tool prefers to change.

The log odds of a change are a sum, of which each image's payload sets the constant c:

    c + Σ over cost maps (a·E + b·ln E) + Σ over sortings t[the sample's class],    E = λ·cost.

A published method is the case of its own map alone, with a = -1 and b = 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glsnet_tf.imitation import regression
from glsnet_tf.imitation.bank import CostMap, costs_for
from glsnet_tf.imitation.classes import SORTINGS, classify
from glsnet_tf.inputs.samples import PIECE, Pair, Samples
from pipelines.arrays import Floats

NEVER = -1000.0  # The log odds of a class in which the tool changes nothing.
_NEVER_BELOW = 3.0  # A class without changes is not just a rare one if its term is this far under the usual one.
_SORTINGS = [name for name in SORTINGS if name != "nothing" and not name.startswith("low")]
_MOST_CHANGED_ROWS, _MOST_UNCHANGED_ROWS = 30_000, 60_000
_CELL = 16
_BEND = " bend"


@dataclass(frozen=True)
class Places:
    slopes: dict[str, list[float]]  # For each cost map, a and b. The first map is the one that fits best.
    tables: dict[str, list[float]]  # For each sorting, t.
    # Of all that is gained over changes at random, the share that each of the bank's maps gains alone.
    explained: dict[str, float]

    def cost_maps(self, image: Samples) -> dict[str, CostMap]:
        return {name: CostMap(name, image) for name in self.slopes}

    def log_odds(self, image: Samples, maps: Mapping[str, CostMap], changes: float) -> Floats:
        """Without c, for a payload of so many changes."""
        total = np.zeros(image.values.shape, np.float32)
        for name, (slope, bend) in self.slopes.items():
            energy = maps[name].energy(changes)
            total += slope * energy + (bend * _bent(energy) if bend else 0)
        return total.clip(-40, 30) + self.from_tables(image)

    def from_tables(self, image: Samples) -> Floats:
        total = np.zeros(image.values.shape, np.float32)
        for sorting, terms in self.tables.items():
            total += np.array(terms, np.float32)[SORTINGS[sorting](image)[0]]
        return total


def _bent(energy: Floats) -> Floats:
    return np.log(energy + np.float32(0.1))


def fit_places(pairs: Sequence[Pair]) -> Places:
    problem = _problem(pairs)
    names = list(costs_for(pairs[0].cover))
    blind = problem.fit(["pair"])
    fit = problem.select(blind)
    gain = max(fit.log_likelihood - blind.log_likelihood, 1.0)
    explained = {
        name: (problem.fit(["pair", name], blind).log_likelihood - blind.log_likelihood) / gain for name in names
    }

    def table_of(sorting: str) -> list[float]:
        terms, changes = fit.weights[sorting], problem.groups[sorting].T @ problem.labels.astype(float)
        terms = terms - np.average(terms, weights=changes)
        present = problem.groups[sorting].sum(axis=0) > 0
        return np.where((changes == 0) & (terms < -_NEVER_BELOW), NEVER, terms * present).tolist()

    slopes = {
        name: [float(fit.weights.get(term, [0])[0]) for term in (name, name + _BEND)]
        for name in sorted(names, key=explained.__getitem__, reverse=True)
        if name in fit.weights or name + _BEND in fit.weights
    }
    return Places(slopes, {name: table_of(name) for name in _SORTINGS if name in fit.weights}, explained)


def _problem(pairs: Sequence[Pair]) -> regression.Problem:
    """A regression on some of the changed samples and some of the others. Their shares alter only each pair's c."""
    random = np.random.default_rng(0)
    columns: list[dict[str, Any]] = []
    for number, pair in enumerate(pairs):
        changed = pair.changes != 0
        kinds = (np.flatnonzero(changed), _MOST_CHANGED_ROWS), (np.flatnonzero(~changed), _MOST_UNCHANGED_ROWS)
        rows = np.concatenate([random.permutation(found)[: most // len(pairs)] for found, most in kinds])
        down, across = np.array(np.unravel_index(rows, changed.shape)[:2]) // _CELL
        columns.append(
            {"label": changed.flat[rows], "pair": np.full(len(rows), number)}
            | {"cell": np.ravel_multi_index((number, down, across), (len(pairs), PIECE // _CELL, PIECE // _CELL))}
            | {name: CostMap(name, pair.cover).energy(changed.sum()).flat[rows] for name in costs_for(pair.cover)}
            | {name: classify(name, pair.cover)[0].flat[rows] for name in _SORTINGS}
        )
    joined = {name: np.concatenate([found[name] for found in columns]) for name in columns[0]}
    groups = {"pair": regression.table(joined["pair"], len(pairs))}
    for name in costs_for(pairs[0].cover):
        groups |= {name: regression.slope(joined[name]), name + _BEND: regression.slope(_bent(joined[name]))}
    for name in _SORTINGS:
        if (count := SORTINGS[name](pairs[0].cover)[1]) > 1:
            groups[name] = regression.table(joined[name], count)
    return regression.Problem(groups, joined["label"], joined["cell"])
