"""Ridge regression of -1 for a cover and +1 for a stego: w = (XᵀX + λ·I)⁻¹·Xᵀy, with X centred."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipelines.arrays import Floats

_STRENGTHS = 0.002, 0.01, 0.05, 0.25  # λ, in units of the features' total variance.
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Linear:
    weights: Floats
    bias: Any

    def __call__(self, features: Floats) -> Floats:
        return features @ self.weights + self.bias


def fit_ridges(pairs: Floats) -> list[Linear]:
    """From (pairs, 2, features) with the cover first: one classifier for each λ, for held-out images to choose from."""
    from scipy import linalg

    rows = pairs.reshape(-1, pairs.shape[2])
    means = pairs.mean(axis=0, dtype=np.float64)
    mean = means.mean(axis=0).astype(np.float32)
    # With fewer images than features, the same w is Xᵀ·(XXᵀ + λ·I)⁻¹·y, which is the smaller problem.
    dual = len(rows) < len(mean)
    tall, side = (rows.T, len(rows)) if dual else (rows, len(mean))
    gram = np.zeros((side, side), np.float32, order="F")
    for start in range(0, len(tall), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        centred = np.subtract(tall[part], mean[part, None] if dual else mean, dtype=np.float32, order="C")
        gram = linalg.blas.ssyrk(1, centred.T, 1, gram, overwrite_c=True)
    variance = float(np.trace(gram)) / len(rows) + 1e-9
    target = np.tile([-1, 1], len(pairs)) if dual else len(pairs) * (means[1] - means[0])

    def solution(strength: float) -> Floats:
        damped = gram.copy(order="F")
        damped[np.diag_indices(side)] += variance * max(strength, 5e-7 * len(rows))  # float32 cannot carry less.
        factor = linalg.cho_factor(damped, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, target.astype(np.float32), check_finite=False)

    found = np.array(list(map(solution, _STRENGTHS)))
    return [Linear(weights, -mean @ weights) for weights in (found @ (rows - mean) if dual else found)]
