"""How much error correction a model needs in a cover, from the errors that it makes there on random bits.

Errors differ far more between covers than between runs: a model reads 1% of bits wrongly in one photo and 20% in the
next. So they are measured on each cover, as *information*: the share of the coded bits that a perfect code could use.
A *rate* is the share that the message really takes.
"""

import math

import numpy as np

from ganash_tf.carriers.learned import layout
from ganash_tf.carriers.learned.model import DenseModel
from ganash_tf.coding import correction
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

LEAST_INFORMATION = 0.25  # With less, the header is not safe.

_STRIP, _STRIPS = 48, 8
_RATE_STEPS = 64
_SPARE_INFORMATION = 0.025  # For the luck of the sample and of the message.
_SEARCHES = 3


def information(logits: Floats, signs: Floats) -> float:
    return correction.information(logits * np.sign(signs)) / signs.size


def needed_information(rate: float, coded_bits: int) -> float:
    """What the polar code needs to decode at this rate. The gap is fitted to trials."""
    gap = 0.11 + 3 / math.sqrt(coded_bits) + 0.02 * math.log2(8 / layout.paths(coded_bits))
    return rate + gap * math.sqrt(rate * (1 - rate))


class Trial:
    """Passes of encoder and decoder over an even sample of an area, with fixed random bits."""

    def __init__(self, model: DenseModel, area: Pixels) -> None:
        self._model, self._sample = model, area[np.ix_(*map(_sampled, area.shape[:2]))]
        bits = np.random.default_rng(0).integers(2, size=(*self._sample.shape[:2], model.depth), dtype=np.int8)
        self._signs = (2 * bits - 1).astype(np.float32)
        logits = self._logits(model.strengths[1])
        self.wrong_share = float(np.mean(logits * self._signs <= 0))
        self.most_information = self._refined(information(logits, self._signs))

    def best_rate(self, coded_bits: int) -> float:
        """The highest rate that is safe. Its steps are coarse, so that another processor's rounding seldom moves it."""
        rates = (step / _RATE_STEPS for step in range(_RATE_STEPS))
        fits = self.most_information - _SPARE_INFORMATION
        return max((rate for rate in rates if needed_information(rate, coded_bits) <= fits), default=0.0)

    def strength_for(self, wanted: float) -> float:
        """About the least strength that gives this much information, by false position on its logarithm."""
        weakest, strongest = self._model.strengths
        if weakest == strongest or wanted >= self.most_information:
            return strongest
        found = {strongest: self.most_information}
        strength = 1.0
        for _ in range(_SEARCHES):
            found[strength] = self._refined(information(self._logits(strength), self._signs))
            if wanted < min(found.values()):
                strength = weakest
            else:
                tried = sorted(found, key=found.__getitem__)
                strength = math.exp(np.interp(wanted, [found[each] for each in tried], np.log(tried)))
            if strength in found:
                break
        return strength

    def _logits(self, strength: float) -> Floats:
        return self._model.logits(self._model.encode(self._sample, strength * self._signs))

    def _refined(self, measured: float) -> float:
        """The information after refinement, which adds most where it is near ½. The factor is fitted to photos."""
        return measured + 0.45 * max(measured, 0) * (1 - measured) * self._model.can_refine


def _sampled(length: int) -> np.ndarray:
    """The indices of evenly spread strips, or all of a short side."""
    if length <= _STRIP * _STRIPS:
        return np.arange(length)
    return (np.linspace(0, length - _STRIP, _STRIPS).astype(int)[:, None] + np.arange(_STRIP)).ravel()
