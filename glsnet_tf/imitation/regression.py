"""Logistic regression over groups of terms, of which only those that earn their place are kept."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_RIDGE = 0.05
_MOST_STEPS = 25
_LEAST_PROGRESS = 0.05  # In nats.


@dataclass(frozen=True)
class Fit:
    weights: dict[str, NDArray[np.float64]]  # By group.
    log_likelihood: float
    chances: NDArray[np.float64]  # For each row.


def slope(values: NDArray[Any]) -> Any:
    """One term, with a weight for the values."""
    from scipy import sparse

    return sparse.csr_array(values.astype(np.float64)[:, None])


def table(classes: NDArray[Any], count: int) -> Any:
    """One term for each of `count` classes."""
    from scipy import sparse

    rows = len(classes)
    return sparse.csr_array((np.ones(rows), classes, np.arange(rows + 1)), shape=(rows, count))


def price(terms: int, events: float) -> float:
    """The log likelihood that so many terms must gain: the Bayesian information criterion's, and a margin."""
    return terms * math.log(events + 1) / 2 + 3


def logistic(
    terms: Any, labels: NDArray[np.bool_], ridge: float, weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float, NDArray[np.float64]]:
    """The w that maximises log likelihood - ridge·|w|²/2, that maximum, and each row's chance.

    `terms` is (rows, terms), dense or sparse. Newton's method begins at `weights`, and halves a step that overshoots.
    """
    from scipy import special

    best, step = -math.inf, np.zeros_like(weights)
    for _ in range(_MOST_STEPS):
        trial = weights + step
        logits = terms @ trial
        found = special.log_expit(np.where(labels, logits, -logits)).sum() - ridge * trial @ trial / 2
        if found < best - _LEAST_PROGRESS:
            step /= 2
            continue
        progress, best, weights, chances = found - best, found, trial, special.expit(logits)
        if progress < _LEAST_PROGRESS:
            break
        curvature = terms.T @ (terms * (chances * (1 - chances))[:, None]) + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, terms.T @ (labels - chances) - ridge * weights)
    return weights, float(best), chances


@dataclass(frozen=True)
class Problem:
    groups: Mapping[str, Any]  # Each is (rows, terms).
    labels: NDArray[np.bool_]
    cells: NDArray[Any]  # Rows with the same number lie close together, and may not be independent.

    def fit(self, names: Sequence[str], start: Fit | None = None) -> Fit:
        from scipy import sparse

        sizes = [self.groups[name].shape[1] for name in names]
        terms = sparse.hstack([self.groups[name] for name in names], format="csr")
        known = start.weights if start else {}
        first = np.concatenate([known.get(name, np.zeros(size)) for name, size in zip(names, sizes, strict=True)])
        weights, log_likelihood, chances = logistic(terms, self.labels, _RIDGE, first)
        return Fit(dict(zip(names, np.split(weights, np.cumsum(sizes)[:-1]), strict=True)), log_likelihood, chances)

    def select(self, start: Fit) -> Fit:
        """Add the group that gains most beyond its price, for as long as one does."""
        while trials := {
            name: self.fit([*start.weights, name], start) for name in self.groups if name not in start.weights
        }:
            gains = {
                name: (trial.log_likelihood - start.log_likelihood) / self._dispersion(trial)
                - price(len(trial.weights[name]), self.labels.sum())
                for name, trial in trials.items()
            }
            best = max(gains, key=gains.__getitem__)
            if gains[best] <= 0:
                break
            start = trials[best]
        return start

    def _dispersion(self, fit: Fit) -> float:
        """By how much dependent rows overstate the evidence: the cells' variance over that of independent ones."""
        errors = np.bincount(self.cells, self.labels - fit.chances)
        return max(float(errors @ errors / (fit.chances @ (1 - fit.chances) + 1e-9)), 1)
