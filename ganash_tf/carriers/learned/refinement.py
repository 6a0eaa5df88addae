"""Improving the encoder's stego by gradient descent against the decoder D, as in FNNS (Kishore et al., 2022).

For a cover C and a stego S, both (height, width, channels), and bits M of ±1, (height, width, depth), it lowers

    Σ softplus(-M · D(round(S))) + price · Σ (S - C)² / 2

with Adam. The price starts at the one that the encoder was trained for. It then rises while the decoder gets more
information than the error correction needs, and falls while it gets less.
"""

import math

import numpy as np

from ganash_tf.carriers.learned.model import DenseModel
from ganash_tf.carriers.learned.sizing import information
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_MOMENTUM, _MEMORY = 0.5, 0.9
_FIRST_STEP, _LAST_STEP = 0.4, 0.05  # In 8-bit levels.
_STEERING = 8.0


class Refinement:
    def __init__(self, model: DenseModel, cover: Pixels, signs: Floats, stego: Floats, strength: float) -> None:
        self._model, self._cover, self._signs, self._stego = model, cover, signs, stego
        self._price = 2 * model.recipe.distortion_weight / 127.5**2 * model.depth / model.channels / strength**4
        self._mean, self._square, self._steps = np.zeros_like(stego), np.zeros_like(stego), 0

    def descend(self, wanted: float, steps: int, first_step: float = _FIRST_STEP) -> Floats:
        """Take more steps towards `wanted` information, and return the stego in whole numbers."""
        for size in np.geomspace(first_step, _LAST_STEP, steps).tolist():
            gradient, logits = self._model.gradient(np.rint(self._stego), self._signs)
            if self._steps >= 3:  # Most of the gain comes in the first steps, whatever the price.
                surplus = information(logits, self._signs) - wanted
                self._price *= math.exp(np.clip(_STEERING * surplus, -0.4, 0.4))
            self._step(gradient + self._price * (self._stego - self._cover), size)
        return np.rint(self._stego)

    def _step(self, gradient: Floats, size: float) -> None:
        self._steps += 1
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * (np.square(gradient) - self._square)
        spread = np.sqrt(self._square / (1 - _MEMORY**self._steps)) + 0.05
        self._stego -= size / (1 - _MOMENTUM**self._steps) * self._mean / spread
        self._stego.clip(0, 255, out=self._stego)
