"""S-UNIWARD, the adaptive embedder of Holub, Fridrich and Denemark (2014).

This is a simulator: it makes the changes that an optimal code would, but no message can be read back. Colour channels
get costs of their own and share the payload. Arrays are (height, width) or (height, width, channels).
"""

import itertools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.errors import StegoError
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores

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
_TILE = 512
_STRIP_SAMPLES = 2**16

Floats = NDArray[np.float32]


def embed(cover: Pixels, payload: float, random: np.random.Generator) -> Pixels:
    """A stego with `payload` bits per pixel: the three steps below, a strip at a time."""
    cost, stego = costs(cover), np.empty_like(cover)
    rate = _rate(cover, cost, payload)
    for strip in _strips(cover):
        stego[strip] = sample(cover[strip], *_chances(cover[strip], cost[strip], rate), random)
    return stego


def costs(cover: Pixels) -> Floats:
    """The cost of changing each sample by one: low where the image is busy in every direction."""
    planes = np.atleast_3d(cover)
    found = np.empty(planes.shape, np.float32)
    padded = np.pad(planes, ((_BORDER, _BORDER), (_BORDER, _BORDER), (0, 0)), mode="symmetric")

    def fill(corner: tuple[int, ...]) -> None:
        top, left, channel = corner
        window = padded[top : top + _TILE + 2 * _BORDER, left : left + _TILE + 2 * _BORDER, channel]
        found[top : top + _TILE, left : left + _TILE, channel] = _padded_costs(window)

    steps = zip(planes.shape, (_TILE, _TILE, 1), strict=True)
    map_on_all_cores(fill, list(itertools.product(*(range(0, size, step) for size, step in steps))))
    return found.reshape(cover.shape)


def probabilities(cover: Pixels, cost: Floats, payload: float) -> tuple[Floats, Floats]:
    """The chances of +1 and of -1 whose entropy is `payload` bits per pixel, at the least expected cost."""
    return _chances(cover, cost, _rate(cover, cost, payload))


def sample(cover: Pixels, rise: Floats, fall: Floats, random: np.random.Generator) -> Pixels:
    draws = random.random(cover.shape, np.float32)
    return cover + (draws < rise) - (1 - draws <= fall)


def _strips(cover: Pixels) -> list[slice]:
    """Small enough for the processor's cache."""
    rows = max(_STRIP_SAMPLES // cover[0].size, 1)
    return [slice(top, top + rows) for top in range(0, len(cover), rows)]


def _padded_costs(window: Pixels) -> Floats:
    # Every filter sums to zero, so centring changes nothing but spares float32 some cancellation.
    padded = window.astype(np.float32) - 128
    height, width = (size - 2 * _BORDER for size in window.shape)
    total = np.zeros((height, width), np.float32)
    for across, down in ((_HIGH_PASS, _LOW_PASS), (_LOW_PASS, _HIGH_PASS), (_HIGH_PASS, _HIGH_PASS)):
        # OpenCV correlates, so reversed kernels convolve. With the anchor at the corner, the valid part comes first.
        residual = cv2.sepFilter2D(padded, -1, across[::-1], down[::-1], anchor=(0, 0))[:-_BORDER, :-_BORDER]
        suitability = 1 / (np.abs(residual) + np.float32(_SIGMA))
        total += cv2.sepFilter2D(suitability, -1, np.abs(across), np.abs(down), anchor=(0, 0))[:height, :width]
    return total


def _ways(cover: Pixels) -> Floats:
    return np.add(cover < 255, cover > 0, dtype=np.float32)


def _energy(cost: Floats, rate: float) -> Floats:
    # The cap avoids subnormal numbers, which are slow.
    return np.minimum(cost * np.float32(rate), np.float32(60))


def _chances(cover: Pixels, cost: Floats, rate: float) -> tuple[Floats, Floats]:
    """Of +1 and of -1: exp(-λ·cost), normalised over the changes that stay within 0..255."""
    weight = np.exp(-_energy(cost, rate))
    chance = (weight / (1 + _ways(cover) * weight)).astype(np.float32, copy=False)
    return chance * (cover < 255), chance * (cover > 0)


def _rate(cover: Pixels, cost: Floats, payload: float) -> float:
    """The λ that gives the payload, by Newton's method inside a bracket."""
    strips, pixel_count = _strips(cover), cover.shape[0] * cover.shape[1]
    limited = sum(np.count_nonzero((cover[strip] == 0) | (cover[strip] == 255)) for strip in strips)
    most = ((cover.size - limited) * math.log2(3) + limited) / pixel_count
    if not 0 < payload <= most:
        raise StegoError(f"S-UNIWARD's payload must be above 0 and at most {most:.3f} bits per pixel for this cover.")
    nats = payload * pixel_count * math.log(2)
    low, high, rate = 0.0, math.inf, 3 / float(cost.mean())

    def entropy_and_fall(strip: slice) -> tuple[float, float]:
        energy = _energy(cost[strip], rate)
        odds = _ways(cover[strip]) * np.exp(-energy)
        stays = 1 / (1 + odds)
        spent = odds * stays * energy
        return float(np.log1p(odds).sum() + spent.sum()), float((spent * stays * energy).sum())

    for _ in range(_MOST_ITERATIONS):
        entropy, fall = map(sum, zip(*map_on_all_cores(entropy_and_fall, strips), strict=True))
        if abs(entropy - nats) <= _ENTROPY_TOLERANCE * nats:
            break
        low, high = (rate, high) if entropy > nats else (low, rate)
        slope = fall / entropy  # Of -log(entropy) against log(λ).
        rate *= math.exp(min(max(math.log(entropy / nats) / max(slope, 1e-9), -2), 2))
        if not low < rate < high:
            rate = (low + high) / 2
    return rate
