"""Embedders that change samples by ±1 as an optimal code would for their costs. No message can be read back.

Each has the same three steps, which `embed` takes in one go and in less memory:

    cost = method.costs(cover)
    rise, fall = method.probabilities(cover, cost, payload)
    stego = method.sample(cover, rise, fall, random)

The arrays have the shape of the cover's pixels or, for a `Jpeg`, of its luma coefficients.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipelines import costs
from pipelines.arrays import Floats
from pipelines.costs.payload import chances, pieces, sample, solve
from pipelines.errors import StegoError
from pipelines.io import dct
from pipelines.io.images import Pixels
from pipelines.io.jpeg import LARGEST_AC, Jpeg

Cover = TypeVar("Cover")
Mask: TypeAlias = NDArray[np.bool_]

_STEPS = 1, -1


class Simulator(ABC, Generic[Cover]):
    name: str
    unit: ClassVar[str]  # What a payload's bits are counted against.

    @abstractmethod
    def costs(self, cover: Cover, payload: float | None = None) -> Floats:
        """The cost of changing each sample by one. Only MiPOD's depend on the payload."""

    def probabilities(self, cover: Cover, cost: Floats, payload: float) -> tuple[Floats, Floats]:
        """The chances of +1 and of -1 whose entropy is the payload, at the least expected cost."""
        rise, fall = self._chances(cover, cost, payload)(slice(None))
        return rise.reshape(cost.shape), fall.reshape(cost.shape)

    def sample(self, cover: Cover, rise: Floats, fall: Floats, random: np.random.Generator) -> Cover:
        values = self._values(cover)
        return self._rebuilt(cover, (values + sample([rise, fall], _STEPS, random)).astype(values.dtype))

    def embed(self, cover: Cover, payload: float, random: np.random.Generator) -> Cover:
        chances_of = self._chances(cover, self.costs(cover, payload), payload)
        stego = self._values(cover).copy()
        flat = stego.reshape(-1)
        for piece in pieces(flat.size):
            flat[piece] = flat[piece] + sample(chances_of(piece), _STEPS, random)
        return self._rebuilt(cover, stego)

    def _chances(self, cover: Cover, cost: Floats, payload: float) -> Callable[[slice], tuple[Floats, Floats]]:
        """Solve for the payload, and return a function from a piece of the flattened samples to their chances."""
        rises, falls = (allowed.reshape(-1) for allowed in self._directions(self._values(cover)))
        ways, flat_cost, units = np.add(rises, falls, dtype=np.uint8), cost.reshape(1, -1), self._units(cover)
        if not units:
            raise StegoError(f"The cover is too flat for {self.name}: it has no {self.unit}.")
        most = (np.count_nonzero(ways == 2) * math.log2(3) + np.count_nonzero(ways == 1)) / units
        if not 0 < payload <= most:
            raise StegoError(
                f"{self.name}'s payload must be above 0 and at most {most:.3f} bits per {self.unit} for this cover."
            )
        scale = solve(flat_cost, bits=payload * units, ways=ways)

        def chances_of(piece: slice) -> tuple[Floats, Floats]:
            (chance,) = chances(flat_cost[:, piece], scale, ways[piece])
            return chance * rises[piece], chance * falls[piece]

        return chances_of

    @abstractmethod
    def _values(self, cover: Cover) -> NDArray[Any]:
        """The samples that are changed."""

    @abstractmethod
    def _directions(self, values: NDArray[Any]) -> tuple[Mask, Mask]:
        """Which of them may rise, and which may fall."""

    @abstractmethod
    def _units(self, cover: Cover) -> int: ...

    @abstractmethod
    def _rebuilt(self, cover: Cover, values: NDArray[Any]) -> Cover: ...


@dataclass(frozen=True)
class _InPixels(Simulator[Pixels]):
    """Colour channels have costs of their own and share the payload."""

    name: str
    cost_function: Callable[..., Floats]
    needs_payload: bool = False
    unit = "pixel"

    def costs(self, cover: Pixels, payload: float | None = None) -> Floats:
        if self.needs_payload and payload is None:
            raise StegoError(f"{self.name}'s costs depend on the payload. Give it too.")
        return self.cost_function(cover, payload) if self.needs_payload else self.cost_function(cover)

    def _values(self, cover: Pixels) -> Pixels:
        return cover

    def _directions(self, values: Pixels) -> tuple[Mask, Mask]:
        return values < 255, values > 0

    def _units(self, cover: Pixels) -> int:
        return cover.shape[0] * cover.shape[1]

    def _rebuilt(self, cover: Pixels, values: Pixels) -> Pixels:
        return values


@dataclass(frozen=True)
class _InJpeg(Simulator[Jpeg]):
    name: str
    cost_function: Callable[[dct.Coefficients, dct.Table], Floats]
    unit = "non-zero AC coefficient"

    def costs(self, cover: Jpeg, payload: float | None = None) -> Floats:
        return self.cost_function(cover.luma.coefficients, cover.luma.table)

    def _values(self, cover: Jpeg) -> dct.Coefficients:
        return cover.luma.coefficients

    def _directions(self, values: dct.Coefficients) -> tuple[Mask, Mask]:
        return values < LARGEST_AC, values > -LARGEST_AC

    def _units(self, cover: Jpeg) -> int:
        return dct.nonzero_ac(cover.luma.coefficients)

    def _rebuilt(self, cover: Jpeg, values: dct.Coefficients) -> Jpeg:
        return cover.with_luma(values)


class _TowardsZero(_InJpeg):
    """nsF5 (Fridrich, Pevný and Kodovský, 2007) moves non-zero AC coefficients towards zero, all at the same cost."""

    def _directions(self, values: dct.Coefficients) -> tuple[Mask, Mask]:
        rises, falls = values < 0, values > 0
        rises[::8, ::8] = falls[::8, ::8] = False
        return rises, falls


suniward = _InPixels("S-UNIWARD", costs.suniward.costs)
hill = _InPixels("HILL", costs.hill.costs)
wow = _InPixels("WOW", costs.wow.costs)
mipod = _InPixels("MiPOD", costs.mipod.costs, needs_payload=True)
juniward = _InJpeg("J-UNIWARD", costs.juniward.costs)
uerd = _InJpeg("UERD", costs.uerd.costs)
nsf5 = _TowardsZero("nsF5", lambda coefficients, _: np.ones(coefficients.shape, np.float32))
