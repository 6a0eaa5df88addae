"""Changes that go together, as a Gaussian copula.

Each sample's outcome comes from a uniform draw. If the draws are Φ(z) for a field z of correlated unit normals, every
sample keeps its chances, and neighbours and channels tend to share an outcome.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy import fft
from numpy.typing import NDArray

from pipelines.arrays import Floats

RADIUS = 7
_SIDE = 2 * RADIUS + 1
_LEAST_DEVIATIONS = 5.0
_LEAST_CORRELATION = 0.03


@dataclass(frozen=True)
class Scores:
    """What the outcomes say about z, in the samples' shape."""

    expected: Floats  # E[z | outcome]
    variance: Floats  # The variance of that, over the outcomes that the sample might have had.


def scores(chances: Floats, outcomes: NDArray[Any]) -> Scores:
    """`chances` is (outcomes, *samples), in the order in which a rising draw picks them."""
    from scipy import special

    ends = special.ndtri(chances.cumsum(axis=0)[:-1].clip(1e-7, 1 - 1e-7))
    densities = np.pad(np.exp(-np.square(ends) / 2) / (2 * np.pi) ** 0.5, [(1, 1)] + [(0, 0)] * outcomes.ndim)
    means = -np.diff(densities, axis=0) / np.maximum(chances, 1e-4)
    return Scores(np.take_along_axis(means, outcomes[None], axis=0)[0], (chances * np.square(means)).sum(axis=0))


@dataclass(frozen=True)
class Coupling:
    # (channels, channels, 15, 15): z's correlation by offset. Empty if the draws are independent.
    correlations: list[Any]

    def draws(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        """Uniform from 0 to 1, shaped (height, width, channels)."""
        if not self.correlations:
            return random.random(shape, np.float32)
        from scipy import special

        noise = random.standard_normal((shape[2], shape[0] + 2 * RADIUS, shape[1] + 2 * RADIUS), np.float32)
        field = np.dstack([
            np.sum([cv2.filter2D(plane, -1, kernel) for plane, kernel in zip(noise, kernels, strict=True)], axis=0)
            for kernels in self._kernels
        ])  # fmt: skip
        return special.ndtr(field[RADIUS:-RADIUS, RADIUS:-RADIUS])

    @functools.cached_property
    def _kernels(self) -> Floats:
        """The filters that give white noise these correlations: the square root of their spectrum."""
        spectrum = fft.fft2(fft.ifftshift(self.correlations, axes=(2, 3))).transpose(2, 3, 0, 1)
        powers, axes = np.linalg.eigh(spectrum)
        root = axes * np.sqrt(powers.clip(0))[..., None, :] @ axes.conj().swapaxes(2, 3)
        kernels = fft.fftshift(fft.ifft2(root.transpose(2, 3, 0, 1)).real, axes=(2, 3))
        return (kernels / np.sqrt(np.square(kernels).sum(axis=(1, 2, 3), keepdims=True))).astype(np.float32)

    def strongest(self) -> tuple[float, float]:
        """The correlations largest in size: between neighbours, and between the channels of a pixel."""
        found = np.array(self.correlations or np.ones((1, 1, _SIDE, _SIDE)) * 0)
        within = found[:, :, RADIUS, RADIUS] - np.diag(np.diag(found[:, :, RADIUS, RADIUS]))
        found[:, :, RADIUS, RADIUS] = 0
        return float(found.flat[np.abs(found).argmax()]), float(within.flat[np.abs(within).argmax()])


def fit_coupling(images: Sequence[Scores]) -> Coupling:
    """To first order, E[sᵢ·sⱼ] = correlation·vᵢ·vⱼ for expected scores s with variances v."""
    products = sum(_sums_by_offset(image.expected) for image in images)
    weights = np.maximum(sum(_sums_by_offset(image.variance) for image in images), 1e-6)
    found = np.clip(products / weights, -1, 1)
    found[np.abs(products) < _LEAST_DEVIATIONS * np.sqrt(weights)] = 0
    channels = np.arange(len(found))
    found[channels, channels, RADIUS, RADIUS] = 0
    if np.abs(found).max() < _LEAST_CORRELATION:
        return Coupling([])
    found[channels, channels, RADIUS, RADIUS] = 1
    return Coupling(found.round(4).tolist())


def _sums_by_offset(image: Floats) -> NDArray[np.float64]:
    """out[a, b, 7 + dy, 7 + dx] = Σ image[y, x, a]·image[y + dy, x + dx, b]"""
    size = [cv2.getOptimalDFTSize(max(side + RADIUS, _SIDE)) for side in image.shape[:2]]
    spectra = fft.rfft2(np.moveaxis(image, 2, 0).astype(np.float64), size)
    offsets = np.arange(-RADIUS, RADIUS + 1)
    return np.array([fft.irfft2(first.conj() * spectra, size)[:, offsets[:, None], offsets] for first in spectra])
