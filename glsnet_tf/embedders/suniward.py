"""S-UNIWARD, the adaptive embedder of Holub, Fridrich and Denemark (2014).

This is a simulator: it makes the changes that an optimal code would, but no message can be read back. Colour channels
get costs of their own and share the payload. Arrays are (height, width) or (height, width, channels).
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.errors import StegoError
from pipelines.images import Pixels

# The Daubechies-8 decomposition filters.
_HIGH_PASS = np.array([
    -0.05441584224308161, 0.3128715909144659, -0.6756307362980128, 0.5853546836548691,
    0.015829105256023893, -0.2840155429624281, -0.00047248457399797254, 0.128747426620186,
    0.01736930100202211, -0.04408825393106472, -0.013981027917015516, 0.008746094047015655,
    0.00487035299301066, -0.000391740372995977, -0.0006754494059985568, -0.00011747678400228192,
])  # fmt: skip
_LOW_PASS = _HIGH_PASS[::-1] * (-1) ** np.arange(16)
_BORDER = len(_HIGH_PASS) - 1
_SIGMA = 1.0
_ENTROPY_TOLERANCE = 1e-4
_MOST_ITERATIONS = 100

Floats = NDArray[np.float32]


def embed(cover: Pixels, payload: float, random: np.random.Generator) -> Pixels:
    """A stego with `payload` bits per pixel."""
    return sample(cover, *probabilities(cover, costs(cover), payload), random)


def costs(cover: Pixels) -> Floats:
    """The cost of changing each sample by one: low where the image is busy in every direction."""
    planes = np.moveaxis(np.atleast_3d(cover), 2, 0)
    return np.stack([_plane_costs(plane) for plane in planes], axis=2).reshape(cover.shape)


def probabilities(cover: Pixels, cost: Floats, payload: float) -> tuple[Floats, Floats]:
    """The chances of +1 and of -1 whose entropy is `payload` bits per pixel, at the least expected cost."""
    can_rise, can_fall = cover < 255, cover > 0
    ways = np.add(can_rise, can_fall, dtype=np.float32)
    pixel_count = cover.shape[0] * cover.shape[1]
    limited = cover.size - np.count_nonzero(can_rise & can_fall)
    most = ((cover.size - limited) * math.log2(3) + limited) / pixel_count
    if not 0 < payload <= most:
        raise StegoError(f"S-UNIWARD's payload must be above 0 and at most {most:.3f} bits per pixel for this cover.")
    chance = _chances(cost, ways, nats=payload * pixel_count * math.log(2))
    return chance * can_rise, chance * can_fall


def sample(cover: Pixels, rise: Floats, fall: Floats, random: np.random.Generator) -> Pixels:
    draws = random.random(cover.shape, np.float32)
    return cover + (draws < rise) - (1 - draws <= fall)


def _plane_costs(plane: Pixels) -> Floats:
    # Every filter sums to zero, so centring changes nothing but spares float32 some cancellation.
    padded = cv2.copyMakeBorder(plane.astype(np.float32) - 128, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_REFLECT)
    height, width = plane.shape
    total = np.zeros(plane.shape, np.float32)
    for across, down in ((_HIGH_PASS, _LOW_PASS), (_LOW_PASS, _HIGH_PASS), (_HIGH_PASS, _HIGH_PASS)):
        # OpenCV correlates, so reversed kernels convolve. With the anchor at the corner, the valid part comes first.
        residual = cv2.sepFilter2D(padded, -1, across[::-1], down[::-1], anchor=(0, 0))[:-_BORDER, :-_BORDER]
        suitability = 1 / (np.abs(residual) + np.float32(_SIGMA))
        total += cv2.sepFilter2D(suitability, -1, np.abs(across), np.abs(down), anchor=(0, 0))[:height, :width]
    return total


def _chances(cost: Floats, ways: Floats, nats: float) -> Floats:
    """Each allowed change's chance, exp(-λ·cost) normalised, with λ found by Newton's method inside a bracket."""
    low, high, rate = 0.0, math.inf, 3 / float(cost.mean())
    for _ in range(_MOST_ITERATIONS):
        # The cap avoids subnormal numbers, which are slow.
        energy = np.minimum(cost * np.float32(rate), np.float32(60))
        weight = np.exp(-energy)
        odds = ways * weight
        stays = 1 / (1 + odds)
        spent = odds * stays * energy
        entropy = float(np.log1p(odds).sum() + spent.sum())
        if abs(entropy - nats) <= _ENTROPY_TOLERANCE * nats:
            break
        low, high = (rate, high) if entropy > nats else (low, rate)
        slope = float((spent * stays * energy).sum()) / entropy  # Of -log(entropy) against log(λ).
        rate *= math.exp(min(max(math.log(entropy / nats) / max(slope, 1e-9), -2), 2))
        if not low < rate < high:
            rate = (low + high) / 2
    return weight * stays
