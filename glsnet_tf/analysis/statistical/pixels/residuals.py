"""The weighted-stego estimate of how much of a bit plane was overwritten (Fridrich and Goljan, 2004).

Let r be a sample less its prediction from other samples, and t = +1 or -1 as its bit j is set or clear. In a clean
image t says nothing about r, because adding a constant to an image changes t and not r. Overwriting the bit in a share
p of the samples moves half of those by 2^j·t. So, for any weights w that do not depend on the sample itself,

    p ≈ Σ w·t·r / (2^(j-1)·Σ w)

Grain makes this estimate less exact, but does not shift it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.io.images import Pixels

Planes: TypeAlias = NDArray[np.float32]  # (channels, rows, columns)
Part: TypeAlias = tuple[slice, slice, slice]  # Of such planes.

_FROM_SIDES = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32) / 4
_SIDES_FROM_CORNERS = np.array([[-1, 1, -1], [1, 0, 1], [-1, 1, -1]], np.float32) / 4
_FITTED_PIXELS = 4096
_LEAST_VARIANCE = 0.25  # Keeps flat areas from taking all the weight.


class ByValue(NamedTuple):
    """(channels, 256) sums over the samples that have each value."""

    counts: NDArray[np.float64]
    weights: NDArray[np.float64]  # Σ w
    totals: NDArray[np.float64]  # Σ w·r
    squares: NDArray[np.float64]  # Σ (w·r)²


@dataclass(frozen=True)
class Residuals:
    samples: Pixels  # (channels, rows, columns)
    weighted: Planes  # w·r
    weights: Planes  # (1, rows, columns)
    predictor: NDArray[np.float32]  # (channels, 2·channels): from `_differences` to r.

    def signed(self, plane: int) -> Planes:
        """w·t·r / 2^(j-1) for each sample."""
        return self.weighted * signs(self.samples, plane) * np.float32(2.0 ** (1 - plane))

    def by_value(self, part: Part) -> ByValue:
        weights = self.weights[0, part[1], part[2]].ravel()
        tables = []
        for samples, weighted in zip(self.samples[part], self.weighted[part], strict=True):
            values, terms = samples.ravel().astype(np.intp), weighted.ravel()
            tables.append([np.bincount(values, summed, 256) for summed in (None, weights, terms, terms**2)])
        return ByValue(*np.swapaxes(tables, 0, 1))

    def rate(self, part: Part) -> float:
        """The share of lowest bits that were overwritten, without the bias that flat areas give the plain estimate.

        There the neighbours' changes all go one way. With b = p/2, E = mean(t·r), and c the mean of t times its own
        prediction, 2b² - (1 + c + 2E)·b + E = 0. It is the equation of sample pairs, with a better predictor.
        """
        parity = signs(self.samples, 0).astype(np.float32)
        weights = np.broadcast_to(self.weights, parity.shape)[part]
        unpredicted = _mixed(self.predictor, _differences(parity))
        likeness = max(1 - float(np.average((parity * unpredicted)[part], weights=weights)), 0)
        plain = max(float((parity * self.weighted)[part].sum() / weights.sum()), 0)
        middle = 1 + likeness + 2 * plain
        return float(middle - np.sqrt(middle**2 - 8 * plain)) / 2


def signs(values: NDArray[np.uint8], plane: int) -> NDArray[np.int8]:
    return (values & 1 << plane != 0).view(np.int8) * np.int8(2) - np.int8(1)


def residuals(pixels: Pixels) -> Residuals:
    """Each sample is predicted from its eight neighbours and the other channels, by least squares on this image."""
    import cv2

    samples = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    differences = _differences(samples)
    predictor = _fitted(differences)
    errors = _mixed(predictor, differences)
    # The variance comes from a ring that is too far out for the sample itself to affect it.
    energy = np.einsum("chw,chw->hw", errors, errors)
    ring = cv2.boxFilter(energy, -1, (7, 7), normalize=False) - cv2.boxFilter(energy, -1, (3, 3), normalize=False)
    count = 40 * len(samples)
    weights = (count / (ring + count * _LEAST_VARIANCE)).astype(np.float32, copy=False)[None]
    errors *= weights
    return Residuals(samples, errors, weights, predictor)


def _differences(planes: NDArray[Any]) -> Planes:
    """(2·channels, rows, columns): each sample less its four side neighbours, then those less its four corners."""
    import cv2

    differences = np.empty((2, *planes.shape), np.float32)
    for index, plane in enumerate(planes):
        exact = plane.astype(np.float32, copy=False)
        for kernel, target in zip((_FROM_SIDES, _SIDES_FROM_CORNERS), differences[:, index], strict=True):
            cv2.filter2D(exact, -1, kernel, target)
    return differences.reshape(-1, *planes.shape[1:])


def _fitted(differences: Planes) -> NDArray[np.float32]:
    """Row c has the least variance among those with a 1 in place c: it is row c of the inverse covariance, scaled."""
    flat = differences.reshape(len(differences), -1)
    chosen = flat[:, :: flat.shape[1] // _FITTED_PIXELS | 1].astype(np.float64)
    chosen /= np.sqrt(4 + np.square(chosen).mean(axis=0))  # Smooth areas matter most.
    covariance = chosen @ chosen.T / chosen.shape[1]
    inverse = np.linalg.inv(covariance + 0.002 * np.eye(len(flat)))
    return (inverse / inverse.diagonal()[:, None])[: len(flat) // 2].astype(np.float32)


def _mixed(predictor: NDArray[np.float32], differences: Planes) -> Planes:
    # Row by row, the products stay below the size at which BLAS starts threads.
    mixed = np.empty((len(predictor), *differences.shape[1:]), np.float32)
    np.matmul(predictor, differences.swapaxes(0, 1), out=mixed.swapaxes(0, 1))
    return mixed
