"""A picture as a `Canvas`: how much each pixel would like each symbol, and the change that gives it."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.pixels.lattices import PixelMedium
from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.balance import changes
from ganash_tf.gan.model import Model
from pipelines.arrays import Floats
from pipelines.costs import payload
from pipelines.data.keyed_order import Positions
from pipelines.io.images import Picture, Pixels

# Past this many bits per pixel, or in all, a trained detector wins anyway, and the encoder is not worth its time.
_MOST_BALANCED_RATE, _MOST_BALANCED_BITS = 1.1, 2**21
# Time grows with the pixels that are looked at. The spread is their number for each bit.
_PIXELS_TO_CHOOSE_FROM, _LEAST_SPREAD, _MOST_SPREAD = 2**22, 3, 16
# Energies are in nats: a change's weight is exp(-energy).
_MOST_WEIGHED_ENERGY = 7.0  # The encoder is spared pixels that would change less often than this.
# It is the slow part, so it also sees only so many pixels for each bit: more while they are few.
_WEIGHED_PER_BIT, _FEW_PER_BIT, _FEW = 3, 8, 2**13
_LONG_STEP_ENERGY = 10.0  # Added for a step of two or more, which the encoder does not weigh.
_MOST_ENERGY = 60.0
_SURVEYED = 2048


class PixelCanvas(PixelMedium):
    """Its `pixels` become the stego's. Without `balanced`, the encoder is left out and the costs alone decide."""

    def __init__(self, model: Model, cover: Picture, bits: int, *, balanced: bool = True) -> None:
        super().__init__(model, replace(cover, pixels=cover.pixels.copy()))
        self._cover = cover.pixels
        self._flat_cover, self._flat = (image.reshape(-1, model.channels) for image in (self._cover, self.pixels))
        most = min(min(_MOST_BALANCED_RATE, 0.55 * model.depth) * sum(self.sizes), _MOST_BALANCED_BITS)
        self._balanced = balanced and bits <= most
        self.spread = min(max(_PIXELS_TO_CHOOSE_FROM // max(bits, 1), _LEAST_SPREAD), _MOST_SPREAD)
        self._phase_of = np.argsort(model.layered_symbols).astype(np.uint8)
        self._steps = changes.steps(model.channels)
        self._step_shifts = model.phases.of(self._steps.astype(np.uint8))

    @functools.cached_property
    def _costs(self) -> Floats:
        return changes.costs(self._cover).ravel()

    @functools.cached_property
    def _squares(self) -> Floats:
        """(symbols, states): the least squared change that gives a symbol. See `Phases.states`."""
        phases = self.model.phases
        shifts = (self._phase_of[:, None] - np.arange(phases.count, dtype=np.uint8)) % phases.count
        squares = np.square(phases.least_changes, dtype=np.float32).sum(axis=-1)
        return squares[:, shifts].swapaxes(0, 1).reshape(phases.count, -1)

    def weights(self, stage: int, positions: Positions, bits: float) -> Floats:
        places = self.places(stage, positions)
        costs, pixels = self._costs.take(places), self._flat_cover.take(places, axis=0)
        states, few = self.model.phases.states(pixels), slice(0, max(int(300 * len(places) / bits), _SURVEYED))
        share = len(costs[few]) / len(costs)
        scale = payload.solve(costs[None, few], bits=min(bits * share, 1.4 * len(costs[few])), ways=2)

        def plain(scale: float, which: slice) -> Floats:
            return _exp_of_minus(self._squares.take(states[which], axis=1), costs[which] * np.float32(scale))

        likely = _likeliest(costs * np.float32(scale), bits) if self._balanced else np.empty(0, np.intp)
        if not len(likely):
            return plain(_fitted(functools.partial(plain, which=few), bits * share, scale), slice(None))
        # The rest should hardly ever change. If one must, its symbols are still ranked.
        energies = np.maximum(costs * np.float32(scale), _MOST_WEIGHED_ENERGY)
        weights = _exp_of_minus((self._squares + np.sign(self._squares) / 2).take(states, axis=1), energies)
        weights[:, likely] = self._weighed(places[likely], pixels[likely], costs[likely], bits, scale)
        return weights

    def write(self, stage: int, positions: Positions, symbols: Symbols) -> None:
        places, phases = self.places(stage, positions), self.model.phases
        pixels = self._flat_cover.take(places, axis=0)
        wanted = self._phase_of.take(symbols)
        found = phases.moved(pixels, wanted)
        if self._balanced and len(self._steps) > phases.count:
            # Several steps give one symbol, and the encoder's favourite is taken.
            shifts = (wanted - phases.of(pixels)) % phases.count
            changed = np.flatnonzero(shifts)
            liking = self._liking(places[changed], pixels[changed])[0]
            liking *= np.exp(-2 * changes.sizes(pixels.shape[1]))[:, None]
            liking *= self._step_shifts[:, None] == shifts[changed]
            stepped = liking.any(axis=0)
            found[changed[stepped]] = pixels[changed[stepped]] + self._steps[liking.argmax(axis=0)[stepped]]
        # As one item each, pixels are moved several times faster.
        whole = np.dtype((np.void, self.model.channels))
        self._flat.view(whole).put(places, found.view(whole))

    def _weighed(self, places: NDArray[np.uint32], pixels: Pixels, costs: Floats, bits: float, scale: float) -> Floats:
        """(symbols, pixels): the encoder's weights, with `bits` of entropy."""
        liking, factors = self._liking(places, pixels)
        count, costs, sizes = self.model.phases.count, costs * factors, changes.sizes(self.model.channels)
        to_shifts = np.eye(count, dtype=np.float32)[:, self._step_shifts]

        def by_shift(scale: float, which: slice) -> Floats:
            energies = np.minimum(costs[which] * np.float32(scale), _MOST_ENERGY / 3)
            stepped = liking[:, which] * np.exp(-sizes[:, None] * energies)
            return to_shifts @ stepped + np.exp(-_LONG_STEP_ENERGY - 2 * energies)

        few = slice(0, _SURVEYED)
        scale = _fitted(functools.partial(by_shift, which=few), bits * len(costs[few]) / len(costs), scale)
        shifts = (self._phase_of[:, None] - self.model.phases.of(pixels)) % count
        return np.take_along_axis(by_shift(scale, slice(None)), shifts, axis=0)

    def _liking(self, places: NDArray[np.uint32], pixels: Pixels) -> tuple[Floats, Floats]:
        """exp(balance), shaped (steps, pixels) and zero for a step out of 0..255; and the factors of the costs."""
        balance, factors = self.model.weigh(self.pixels, places)
        liking = np.exp(np.ascontiguousarray(balance.T))
        edge = np.unique(np.flatnonzero(pixels + 1 < 2) // pixels.shape[1])
        results = pixels[edge] + self._steps[:, None]
        liking[:, edge] *= ((results >= 0) & (results <= 255)).all(axis=2)
        return liking, factors


def _likeliest(energies: Floats, bits: float) -> NDArray[np.intp]:
    """The pixels that are worth the encoder's time."""
    likely = np.flatnonzero(energies < _MOST_WEIGHED_ENERGY)
    most = int(max(_WEIGHED_PER_BIT * bits, min(_FEW_PER_BIT * bits, _FEW)))
    return likely if len(likely) <= most else np.sort(likely[np.argpartition(energies[likely], most)[:most]])


def _exp_of_minus(squares: Floats, energies: Floats) -> Floats:
    """exp(-squares · energies), in the memory of `squares`. It never reaches zero, which would forbid a symbol."""
    squares *= -energies
    return np.exp(np.maximum(squares, -_MOST_ENERGY, out=squares), out=squares)


def _fitted(weights_at: Callable[[float], Floats], bits: float, scale: float) -> float:
    """The λ at which these weights have about `bits` of entropy. The polar code forgives a few percent."""

    def entropy(scale: float) -> float:
        weights = weights_at(scale)
        chances = weights / weights.sum(axis=0)
        return -float((chances * np.log2(chances + 1e-30)).sum())

    def measure(scale: float) -> tuple[float, float]:
        here = entropy(scale)
        return here, (here - entropy(scale * 1.1)) / math.log(1.1)

    return payload.find_scale(measure, bits, scale, tolerance=0.02)
