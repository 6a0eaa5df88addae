"""Made-up tools with random filters and habits. A detector's shipped start learns from these and from no real tool."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from glsnet_tf.inputs.samples import Integers, Samples
from pipelines.arrays import Floats
from pipelines.costs import payload
from pipelines.io import dct

_SURVEY_STRIDE = 17


@dataclass(frozen=True)
class InventedTool:
    costs: Callable[[Samples], Floats]
    rate: float  # The share of the samples that it changes, or of a JPEG's non-zero coefficients.
    steps: Callable[[Integers, np.random.Generator], Integers]  # For each value, the change that it would get.

    def chances(self, image: Samples) -> Floats:
        costs = self.costs(image).reshape(1, -1)
        rate = self.rate * (image.whole.nonzero * image.share / costs.size if image.is_jpeg else 1)
        few = np.ascontiguousarray(costs[:, ::_SURVEY_STRIDE])
        scale = payload.solve(few, changes=rate * few.size, ways=2)
        return 2 * payload.chances(costs, scale, 2).reshape(image.values.shape)

    def embed(self, cover: Samples, chances: Floats, random: np.random.Generator) -> Samples:
        return cover.changed(self.steps(cover.values, random) * (random.random(chances.shape, np.float32) < chances))


def invent(random: np.random.Generator, *, jpeg: bool, channels: int) -> InventedTool:
    """Mostly subtle and adaptive tools: the others take a detector little time to learn."""
    habit = random.random()
    if jpeg:
        if habit < 0.25:
            steps = _toward_zero if habit < 0.12 else _flips if habit < 0.15 else _either_way
            return InventedTool(_coefficient_costs(random, spares_zeros=True), _between(random, 0.015, 0.08), steps)
        return InventedTool(_coefficient_costs(random, spares_zeros=False), _between(random, 0.05, 0.14), _either_way)
    if habit < 0.1:
        steps = _flips if habit < 0.03 else _up_to_three if habit < 0.05 else _either_way
        return InventedTool(lambda image: np.ones(image.values.shape, np.float32), _between(random, 0.02, 0.3), steps)
    # Colour gives noise away more easily.
    return InventedTool(_texture_costs(random), _between(random, 0.045, 0.18) / channels**0.5, _either_way)


def _between(random: np.random.Generator, least: float, most: float) -> float:
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def _taps(random: np.random.Generator, sign: int) -> Floats:
    """A low-pass filter for sign 1, and a high-pass one for -1."""
    taps = np.array([1, *random.normal(0, 0.4, 2)])
    for _ in range(random.integers(1, 5)):
        taps = np.convolve(taps, [1, sign])
    return (taps / np.linalg.norm(taps)).astype(np.float32)


def _texture_costs(random: np.random.Generator) -> Callable[[Samples], Floats]:
    """(blur Σ 1 / (blur |R| + floor))^power, over one to three residuals R."""
    bands = random.permutation([(-1, -1), (-1, 1), (1, -1), (-1, -1)])[: random.integers(1, 4)]
    filters = [(_taps(random, across), _taps(random, down)) for across, down in bands]
    inner, floor, outer = _between(random, 0.3, 2), _between(random, 0.1, 2), _between(random, 1, 4)
    power = np.float32(random.uniform(0.7, 1.5))

    def costs(image: Samples) -> Floats:
        pixels = image.pixels().astype(np.float32)
        sizes = (cv2.GaussianBlur(np.abs(cv2.sepFilter2D(pixels, -1, *taps)), (0, 0), inner) for taps in filters)
        calm = np.asarray(sum(1 / (size + floor) for size in sizes))
        return (cv2.GaussianBlur(calm, (0, 0), outer) ** power).astype(np.float32).reshape(pixels.shape)

    return costs


def _coefficient_costs(random: np.random.Generator, *, spares_zeros: bool) -> Callable[[Samples], Floats]:
    """step^a · (the block's texture cost)^b / (|value| + ½)^c."""
    texture = _texture_costs(random)
    by_step, by_texture = (random.uniform(0, 0.3, 2) if spares_zeros else random.uniform(0.8, 1.4, 2)).tolist()
    by_value = max(random.uniform(-0.3, 0.3), 0)

    def costs(image: Samples) -> Floats:
        values = image.values[..., 0]
        blocks = texture(image).reshape(len(values) // 8, 8, -1, 8).mean(axis=(1, 3)) ** by_texture
        found = dct.times_table(blocks.repeat(8, 0).repeat(8, 1), image.quantisation**by_step)
        found /= (np.abs(values) + np.float32(0.5)) ** by_value
        return (np.where(values == 0, np.float32(np.inf), found) if spares_zeros else found)[..., None]

    return costs


def _either_way(values: Integers, random: np.random.Generator) -> Integers:
    return 2 * random.integers(2, size=values.shape, dtype=np.int16) - 1


def _up_to_three(values: Integers, random: np.random.Generator) -> Integers:
    return _either_way(values, random) * random.integers(1, 4, size=values.shape, dtype=np.int16)


def _flips(values: Integers, random: np.random.Generator) -> Integers:
    return (values ^ 1) - values


def _toward_zero(values: Integers, random: np.random.Generator) -> Integers:
    return -np.sign(values)
