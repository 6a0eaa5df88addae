"""A few small networks, each trained without some of the sources, that read an image's tiles together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.learned.subjects import Description
from pipelines.arrays import Floats

_SUREST = 10  # No one tile counts for more than these log-odds in the mean.
_RULED_OUT = -2  # Odds of about 1 to 7.


@dataclass(frozen=True, eq=False)
class Reading:
    """Scores are log-odds of hiding against none."""

    odds: Floats  # (rows, columns, classes): for each tile and each class of hiding.
    weights: Floats  # (rows, columns)
    distance: float  # From the training images; about 0.3 for a typical one.

    @property
    def tiles(self) -> Floats:
        """(rows, columns): the score for any hiding."""
        return np.logaddexp.reduce(self.odds, axis=2)

    @property
    def by_class(self) -> Floats:
        return np.average(self.odds.clip(-_SUREST, _SUREST), (0, 1), self.weights + 1e-6)

    @property
    def overall(self) -> float:
        """The score for hiding that is spread over the image."""
        return float(np.logaddexp.reduce(self.by_class))

    @property
    def is_doubtful(self) -> bool:
        """Whether the first class, which is the plainest kind of hiding, cannot be ruled out."""
        return bool(self.by_class[0] > _RULED_OUT)

    @property
    def paired(self) -> Floats:
        """(rows, columns): the lower of each tile's score and its best neighbour's."""
        padded = np.pad(np.where(self.weights == 1, self.tiles, -np.inf), 1, constant_values=-np.inf)
        neighbours = np.max([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]], axis=0)
        return np.minimum(padded[1:-1, 1:-1], neighbours).clip(-_SUREST)

    @property
    def regional(self) -> float:
        """The score for hiding in only a part."""
        return float(self.paired.max())


@dataclass(frozen=True, eq=False)
class Classifier:
    """Every array's first axis runs over the networks. For one of them, with features x:

    z = (x - centre) / spread
    logits = relu(relu(z·first + first_bias)·second + second_bias)·last + last_bias, with "clean" first
    distance = the root mean square of what is left of z outside the principal `axes` of the training tiles
    """

    centre: Floats
    spread: Floats
    axes: Floats
    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats

    def read(self, description: Description) -> Reading:
        grid, weights = description.weights.shape, description.weights
        standard = (description.features.reshape(weights.size, -1) - self.centre) / self.spread
        hidden = _relu(_relu(standard @ self.first + self.first_bias) @ self.second + self.second_bias)
        logits = (hidden @ self.last + self.last_bias).mean(axis=0)
        left = np.square(standard).sum(axis=2) - np.square(standard @ self.axes).sum(axis=2)
        distances = np.sqrt(_relu(left.mean(axis=0)) / standard.shape[2])
        typical = np.quantile(distances, 0.5, weights=weights.ravel() + 1e-6, method="inverted_cdf")
        return Reading((logits[:, 1:] - logits[:, :1]).reshape(*grid, -1), weights, float(typical))


def _relu(values: NDArray[Any]) -> Floats:
    return np.maximum(values, 0)
