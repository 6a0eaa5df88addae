"""A picture as a `Canvas`: the weight of each symbol at each pixel, and the change that gives it."""

import functools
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
from pipelines.parallel import map_on_all_cores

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
_TOLERANCE = 0.02  # Of the entropy. The polar code forgives a few percent.
_AT_ONCE = 2**12  # Pixels whose weights stay in the processor's cache.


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
        self._to_shifts = np.eye(model.phases.count, dtype=np.float32)[:, self._step_shifts]
        self._step_sizes = changes.sizes(model.channels)[:, None]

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

        def plain(scale: float, which: slice = few) -> Floats:
            return _exp_of_minus(self._squares, states[which], costs[which] * np.float32(scale))

        likely = _likeliest(costs * np.float32(scale), bits) if self._balanced else np.empty(0, np.intp)
        if not len(likely):
            return plain(payload.fit(plain, bits * share, scale, _TOLERANCE), slice(None))
        # The rest should hardly ever change. If one must, its symbols are still ranked.
        energies = np.maximum(costs * np.float32(scale), _MOST_WEIGHED_ENERGY)
        weights = _exp_of_minus(self._squares + np.sign(self._squares) / 2, states, energies)

        def weighed(which: NDArray[np.intp]) -> Callable[[float], Floats]:
            return self._weighed(places.take(which), pixels.take(which, axis=0), costs.take(which))

        surveyed, rest = np.split(likely, [_SURVEYED])
        weights_at = weighed(surveyed)
        scale = payload.fit(weights_at, bits * len(surveyed) / len(likely), scale, _TOLERANCE)
        # In the picture's own order, the pixels' surroundings are fetched five times faster.
        rest = rest[places.take(rest).argsort()]
        found = map_on_all_cores(lambda part: weighed(rest[part])(scale), payload.pieces(len(rest), _AT_ONCE))
        likely = np.concatenate([surveyed, rest])
        for row, *parts in zip(weights, weights_at(scale), *found, strict=True):
            row[likely] = np.concatenate(parts)
        return weights

    def write(self, stage: int, positions: Positions, symbols: Symbols) -> None:
        def changed(part: slice) -> tuple[NDArray[np.uint32], Pixels]:
            places = self.places(stage, positions[part])
            return places, self._with_symbols(places, symbols[part])

        # All are found before any is stored, since the encoder looks at the picture. As single items they move faster.
        whole = np.dtype((np.void, self.model.channels))
        found = map_on_all_cores(changed, payload.pieces(len(positions), _AT_ONCE * (1 if self._balanced else 16)))
        map_on_all_cores(lambda pair: self._flat.view(whole).put(pair[0], pair[1].view(whole)), found)

    def _with_symbols(self, places: NDArray[np.uint32], symbols: Symbols) -> Pixels:
        pixels, phases = self._flat_cover.take(places, axis=0), self.model.phases
        wanted = self._phase_of.take(symbols)
        found = phases.moved(pixels, wanted)
        if self._balanced and len(self._steps) > phases.count:
            # Several steps give one symbol, and the encoder's favourite is taken.
            shifts = (wanted - phases.of(pixels)) % phases.count
            liking = self._liking(places, pixels)[0] * np.exp(-2 * self._step_sizes)
            liking *= self._step_shifts[:, None] == shifts
            stepped = liking.any(axis=0) & (shifts > 0)
            found[stepped] = pixels[stepped] + self._steps[liking.argmax(axis=0)[stepped]]
        return found

    def _weighed(self, places: NDArray[np.uint32], pixels: Pixels, costs: Floats) -> Callable[[float], Floats]:
        """The encoder's weights, shaped (symbols, pixels), as a function of λ."""
        liking, factors = self._liking(places, pixels)
        costs, count = costs * factors, self.model.phases.count
        shifts = (self._phase_of[:, None] - self.model.phases.of(pixels)) & (count - 1)
        by_symbol = shifts * np.intp(len(places)) + np.arange(len(places))

        def weights_at(scale: float) -> Floats:
            energies = np.minimum(costs * np.float32(scale), _MOST_ENERGY / 3)
            by_shift = self._to_shifts @ (liking * np.exp(-self._step_sizes * energies))
            return by_shift.take(by_symbol) + np.exp(-_LONG_STEP_ENERGY - 2 * energies)

        return weights_at

    def _liking(self, places: NDArray[np.uint32], pixels: Pixels) -> tuple[Floats, Floats]:
        """exp(balance), shaped (steps, pixels) and zero for a step out of 0..255; and the factors of the costs."""
        balance, factors = self.model.weigh(self.pixels, places)
        liking = np.exp(np.ascontiguousarray(balance.T))
        edge = np.flatnonzero(functools.reduce(np.logical_or, (pixels + 1 < 2).T))
        results = pixels[edge] + self._steps[:, None]
        liking[:, edge] *= ((results >= 0) & (results <= 255)).all(axis=2)
        return liking, factors


def _likeliest(energies: Floats, bits: float) -> NDArray[np.intp]:
    """The pixels that are worth the encoder's time."""
    likely = np.flatnonzero(energies < _MOST_WEIGHED_ENERGY)
    most = int(max(_WEIGHED_PER_BIT * bits, min(_FEW_PER_BIT * bits, _FEW)))
    return likely if len(likely) <= most else np.sort(likely[np.argpartition(energies[likely], most)[:most]])


def _exp_of_minus(squares: Floats, states: NDArray[np.uint16], energies: Floats) -> Floats:
    """exp(-squares[:, states] · energies). It never reaches zero, which would forbid a symbol."""
    weights, indices, energies = np.empty((len(squares), len(states)), np.float32), states.astype(np.intp), -energies
    for row, table in zip(weights, squares, strict=True):  # One row stays in the processor's cache.
        table.take(indices, out=row, mode="wrap")
        row *= energies
        np.exp(np.maximum(row, -_MOST_ENERGY, out=row), out=row)
    return weights
