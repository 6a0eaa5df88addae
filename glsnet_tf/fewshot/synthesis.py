"""Stegos from a trained generator, and the crops of pairs that training draws."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glsnet_tf.fewshot.recipes import SIDE_MULTIPLE, TILE, Recipe, possible_changes
from glsnet_tf.fewshot.split import Case
from glsnet_tf.networks.texture import with_texture
from pipelines.data.batches import Cropper
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores

Floats = NDArray[np.float32]

_SHARPNESSES = np.geomspace(1 / 4, 4, 25, dtype=np.float32)
_SHARPNESS_PRIOR = 0.01
_SURVEYED_LOGITS = 4096
_RATE_ITERATIONS = 6
_CANDIDATES_PER_CROP = 8
_KEPT_BYTES = 2**30


@dataclass(frozen=True)
class Synthesiser:
    """An `Embedder` that imitates the real one."""

    predict: Callable[[NDArray[Any]], Floats]
    recipe: Recipe
    _kept: dict[bytes, NDArray[np.float16]] = field(default_factory=dict)

    def __call__(self, cover: Pixels, random: np.random.Generator) -> Pixels:
        if self.recipe.regresses:
            return np.rint(self._output(cover)).clip(0, 255).astype(np.uint8)
        changes = draw_changes(self._log_odds(cover).astype(np.float32), random.choice(self.recipe.rates), random)
        return (cover + changes.reshape(cover.shape)).clip(0, 255).astype(np.uint8)

    def _output(self, cover: Pixels) -> Floats:
        height, width = cover.shape[:2]
        padding = (0, -height % SIDE_MULTIPLE), (0, -width % SIDE_MULTIPLE), (0, 0)
        return self.predict(np.pad(cover, padding, mode="symmetric")[None])[0, :height, :width]

    def _log_odds(self, cover: Pixels) -> NDArray[np.float16]:
        """Shaped (changes, samples). They cost more than all the rest of a draw, so as many as fit are kept."""
        key = hashlib.sha256(repr(cover.shape).encode() + cover.tobytes()).digest()
        found = self._kept.get(key)
        if found is None:
            by_change = np.moveaxis(self._output(cover).reshape(*cover.shape[:2], -1, cover.shape[2]), 2, 0)
            found = np.ascontiguousarray(by_change.clip(-1e4, 1e4), np.float16).reshape(-1, cover.size)
            if len(self._kept) < _KEPT_BYTES // (2 * len(found) * TILE**2 * cover.shape[2]):
                self._kept[key] = found
        return found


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


def store_pairs(make_pair: Callable[[int], Sequence[Pixels]], count: int, folder: Path) -> list[Case]:
    """Write numbered pairs into a new scratch folder."""
    folder.mkdir()

    def store(index: int) -> Case:
        paths = [folder / f"{index}-{kind}.png" for kind in ("cover", "stego")]
        for pixels, path in zip(make_pair(index), paths, strict=True):
            images.save(images.Picture(pixels), path, sync=False)
        return Case(*paths)

    return map_on_all_cores(store, range(count), "Generating")


def with_stored_stegos(covers: Sequence[Case], synthesiser: Synthesiser, folder: Path) -> list[Case]:
    """For a generator that regresses: it always gives the same stego, so each is made once."""

    def pair(index: int) -> list[Pixels]:
        return pair_of(covers[index], synthesiser.recipe.channels, synthesiser, np.random.default_rng(index))

    return store_pairs(pair, len(covers), folder)


class PairCropper(Cropper):
    """Crops whose channels are the cover's and then the stego's, so that both share one turn and flip."""

    def __init__(self, cases: Sequence[Case], recipe: Recipe, synthesiser: Synthesiser | None = None) -> None:
        super().__init__([case.cover for case in cases], recipe.crop, 2 * (recipe.channels + recipe.texture))
        self._cases, self._recipe, self._synthesiser = cases, recipe, synthesiser

    def load(self, index: int, random: np.random.Generator) -> Pixels:
        pair = pair_of(self._cases[index], self._recipe.channels, self._synthesiser, random)
        # Each gets its own map, as in use: the cover's map beside the stego would give the changes away.
        return np.dstack(list(map(with_texture, pair)) if self._recipe.texture else pair)

    def corners(self, pixels: Pixels, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """For the lite detector, in proportion to the changes: a small crop without any teaches nothing."""
        if not self._recipe.texture:
            return super().corners(pixels, count, random)
        rows, columns = super().corners(pixels, _CANDIDATES_PER_CROP * count, random)
        cover, stego = (half[..., :-1] for half in np.dsplit(pixels, 2))
        sums, size = cv2.integral((cover != stego).sum(axis=2, dtype=np.uint8)), self.size
        changes = sums[rows + size, columns + size] - sums[rows, columns + size] - sums[rows + size, columns]
        weights = changes + sums[rows, columns] + 0.1
        chosen = random.choice(len(rows), count, replace=False, p=weights / weights.sum())
        return rows[chosen], columns[chosen]
