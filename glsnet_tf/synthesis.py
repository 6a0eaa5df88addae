"""Stegos from a trained generator, and the crops of pairs that training draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.recipes import SIDE_MULTIPLE, TILE, Recipe, possible_changes
from glsnet_tf.study import Case
from pipelines import images
from pipelines.batches import Cropper
from pipelines.images import Pixels

Floats = NDArray[np.float32]

_SHARPNESSES = np.geomspace(1 / 4, 4, 25, dtype=np.float32)
_SHARPNESS_PRIOR = 0.01
_SURVEYED_LOGITS = 4096
_RATE_ITERATIONS = 6


@dataclass(frozen=True)
class Synthesiser:
    """An `Embedder` that imitates the real one."""

    predict: Callable[[NDArray[Any]], Floats]
    recipe: Recipe

    def __call__(self, cover: Pixels, random: np.random.Generator) -> Pixels:
        height, width = cover.shape[:2]
        padding = (0, -height % SIDE_MULTIPLE), (0, -width % SIDE_MULTIPLE), (0, 0)
        output = self.predict(np.pad(cover, padding, mode="symmetric")[None])[0, :height, :width]
        if self.recipe.regresses:
            return np.rint(output).clip(0, 255).astype(np.uint8)
        log_odds = np.moveaxis(output.reshape(height, width, -1, cover.shape[2]), 2, 0).reshape(-1, cover.size)
        changes = draw_changes(np.ascontiguousarray(log_odds), random.choice(self.recipe.rates), random)
        return (cover + changes.reshape(cover.shape)).clip(0, 255).astype(np.uint8)


def draw_changes(log_odds: Floats, rate: float, random: np.random.Generator) -> NDArray[np.int16]:
    """Change about `rate` of the samples. `log_odds` is (changes, samples): -reach to reach without 0, against 0.

    An embedder fits its payload by scaling all costs, which here is the sharpness. What that cannot reach, as when
    all changes are equally likely, is made up by scaling the odds.
    """
    rate, reach = min(rate, 0.999), len(log_odds) // 2
    survey = log_odds[:, :: log_odds.size // _SURVEYED_LOGITS | 1]
    totals = _odds(_SHARPNESSES[:, None, None] * survey).sum(axis=1)
    misfit = np.log(_rate_odds(totals, 1) * (1 - rate) / rate) ** 2 + _SHARPNESS_PRIOR * np.log(_SHARPNESSES) ** 2
    best, odds_of_none = misfit.argmin(), 1.0
    for _ in range(_RATE_ITERATIONS):
        odds_of_none *= float(_rate_odds(totals[best], odds_of_none)) * (1 - rate) / rate

    odds = _odds(_SHARPNESSES[best] * log_odds)
    draws = random.random(odds.shape[1], np.float32) * (odds.sum(axis=0) + odds_of_none)
    passed, running = np.zeros(draws.shape, np.int16), np.zeros_like(draws)
    for one in odds:
        running += one
        passed += draws >= running
    return np.array([*possible_changes(reach), 0], np.int16).take(passed)


def _odds(log_odds: Floats) -> Floats:
    return np.exp(log_odds.clip(-30, 30))


def _rate_odds(total_odds: Floats, odds_of_none: float) -> Floats:
    rate = np.mean(total_odds / (total_odds + odds_of_none), axis=-1).clip(1e-9, 1 - 1e-6)
    return rate / (1 - rate)


def random_tile(planes: Sequence[Pixels], channels: int, random: np.random.Generator) -> list[Pixels]:
    """The same piece of each image."""
    top, left = (random.integers(max(side - TILE, 0) + 1) for side in planes[0].shape[:2])
    return [images.with_channels(plane[top : top + TILE, left : left + TILE], channels) for plane in planes]


def pair_of(case: Case, channels: int, synthesiser: Synthesiser | None, random: np.random.Generator) -> list[Pixels]:
    """The real pair where there is one; otherwise a piece of the cover with a freshly generated stego."""
    if case.stego or synthesiser is None:
        return [images.with_channels(plane, channels) for plane in case.load_pair()]
    (cover,) = random_tile([images.load(case.cover).pixels], channels, random)
    return [cover, synthesiser(cover, random)]


class PairCropper(Cropper):
    """Crops whose channels are the cover's and then the stego's, so that both share one turn and flip."""

    def __init__(self, cases: Sequence[Case], recipe: Recipe, synthesiser: Synthesiser | None = None) -> None:
        super().__init__([case.cover for case in cases], recipe.crop, 2 * recipe.channels)
        self._cases, self._synthesiser = cases, synthesiser

    def load(self, index: int, random: np.random.Generator) -> Pixels:
        return np.dstack(pair_of(self._cases[index], self.channels // 2, self._synthesiser, random))
