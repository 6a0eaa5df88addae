"""The published costs that a tool's choice of places is compared with, and mixed from."""

import math
from collections.abc import Callable

import numpy as np

from glsnet_tf.inputs.samples import Samples
from pipelines import costs
from pipelines.arrays import Floats
from pipelines.costs import payload

_MIPOD_PAYLOAD = 0.4  # Its costs bend a little with the payload, which the fitted curve makes up for.
_SURVEYED = 2**13
_MOST_ENERGY = 25

PIXEL_COSTS: dict[str, Callable[[Samples], Floats]] = {
    "S-UNIWARD": lambda image: costs.suniward.costs(image.pixels()),
    "HILL": lambda image: costs.hill.costs(image.pixels()),
    "WOW": lambda image: costs.wow.costs(image.pixels()),
    "MiPOD": lambda image: costs.mipod.costs(image.pixels(), _MIPOD_PAYLOAD * image.values.shape[2]),
}
JPEG_COSTS: dict[str, Callable[[Samples], Floats]] = {
    "J-UNIWARD": lambda image: costs.juniward.costs(image.values[..., 0], image.quantisation),
    "UERD": lambda image: costs.uerd.costs(image.values[..., 0], image.quantisation),
}


def costs_for(image: Samples) -> dict[str, Callable[[Samples], Floats]]:
    return JPEG_COSTS if image.is_jpeg else PIXEL_COSTS


class CostMap:
    """One method's costs on one image. As the methods do, it scales them to a payload of ±1 changes."""

    def __init__(self, name: str, image: Samples) -> None:
        self._costs = costs_for(image)[name](image).reshape(image.values.shape)
        self._few = survey(self._costs)[None]
        self._share = self._few.size / self._costs.size

    def energy(self, changes: float) -> Floats:
        """λ·cost, at the λ that makes so many changes. The log odds of a change are then ln 2 - λ·cost."""
        return np.minimum(self._costs * np.float32(self._scale(changes=changes)), np.float32(_MOST_ENERGY))

    def changes_for(self, bits: float) -> float:
        return 2 * float(payload.chances(self._few, self._scale(bits=bits), 2).sum()) / self._share

    def bits_for(self, changes: float) -> float:
        each = payload.chances(self._few, self._scale(changes=changes), 2).clip(1e-12, 0.5 - 1e-6)
        nats = -(2 * each * np.log(each) + (1 - 2 * each) * np.log1p(-2 * each)).sum()
        return float(nats) / math.log(2) / self._share

    def _scale(self, **target: float) -> float:
        return payload.solve(self._few, ways=2, **{name: value * self._share for name, value in target.items()})


def survey(plane: Floats) -> Floats:
    """A few thousand of the samples. A prime stride falls in step with no row, block or channel."""
    stride = next((prime for prime in (127, 61, 31, 13, 7) if plane.size // prime >= _SURVEYED), 1)
    return np.ascontiguousarray(plane.reshape(-1)[::stride])
