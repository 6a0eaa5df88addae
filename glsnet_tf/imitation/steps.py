"""By how much a tool changes a sample that it has chosen: a table of chances, by whichever class tells most."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.imitation.classes import SORTINGS, classify
from glsnet_tf.imitation.regression import price
from glsnet_tf.inputs.samples import Integers, Pair, Samples
from pipelines.arrays import Floats

LARGEST_REACH = 16
_PRIOR = 0.25  # Each class starts with this many changes, shared out as all changes are.


def possible_steps(reach: int) -> Integers:
    return np.array([*range(-reach, 0), *range(1, reach + 1)], np.int16)


def step_numbers(changes: Integers, reach: int) -> NDArray[Any]:
    """Where each change stands in `possible_steps`. Larger ones count as the largest."""
    return changes.clip(-reach, reach) + reach - (changes > 0)


@dataclass(frozen=True)
class Steps:
    sorting: str
    table: list[list[float]]  # (classes, steps)

    @property
    def reach(self) -> int:
        return len(self.table[0]) // 2

    def chances(self, image: Samples, chosen: NDArray[np.bool_], tilts: Floats | None) -> Floats:
        """(steps, chosen samples). `tilts` is (2, *samples): a network's log odds per unit of step and of its size."""
        found = np.array(self.table, np.float32).T.take(classify(self.sorting, image)[0][chosen], axis=1)
        if tilts is not None:
            found *= np.exp((tilt_terms(self.reach) @ tilts[:, chosen]).clip(-30, 30))
            found /= found.sum(axis=0)
        return found


def tilt_terms(reach: int) -> Floats:
    """(steps, 2): each step and its size, scaled so that a tilt of one is a fair amount at any reach."""
    steps = possible_steps(reach) / np.float32(reach**0.5)
    return np.stack([steps, np.abs(steps)], axis=1)


def fit_steps(pairs: Sequence[Pair]) -> Steps:
    changes = np.concatenate([pair.changes[pair.changes != 0] for pair in pairs])
    reach = min(int(np.quantile(np.abs(changes), 0.999, method="higher")), LARGEST_REACH)
    numbers = step_numbers(changes, reach)
    overall = np.bincount(numbers, minlength=2 * reach) / len(numbers)

    def judged(sorting: str) -> tuple[float, Steps]:
        classes = np.concatenate([classify(sorting, pair.cover)[0][pair.changes != 0] for pair in pairs])
        counts = np.zeros((SORTINGS[sorting](pairs[0].cover)[1], 2 * reach))
        np.add.at(counts, (classes, numbers), 1)
        table = (counts + _PRIOR * overall) / (counts.sum(axis=1, keepdims=True) + _PRIOR)
        terms = len(table) * (int(np.count_nonzero(overall)) - 1)
        return np.log(table[classes, numbers]).sum() - price(terms, len(numbers)), Steps(sorting, table.tolist())

    return max(map(judged, SORTINGS), key=lambda found: found[0])[1]
