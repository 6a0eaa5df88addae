"""Keras layers that several models use."""

import keras
import numpy as np
from keras import ops

from pipelines.train import replicas
from pipelines.train.trainer import Tensor


def batch_norm(name: str) -> keras.Layer:
    """Its statistics span all replicas, which would otherwise drift apart."""
    return keras.layers.BatchNormalization(momentum=0.9, synchronized=replicas.count() > 1, name=name)


class FixedFilter(keras.Layer):
    """A valid convolution whose kernel is part of the design, not learned. A matrix stands for a 1×1 kernel."""

    def __init__(self, kernel: np.ndarray) -> None:
        super().__init__()
        self._kernel = np.array(kernel, np.float32, ndmin=4)

    def call(self, image: Tensor) -> Tensor:
        return ops.conv(image, ops.convert_to_tensor(self._kernel))

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return shape[0], None, None, self._kernel.shape[-1]


class Given(keras.initializers.Initializer):
    """Starts a weight at these values."""

    def __init__(self, value: np.ndarray) -> None:
        self._value = value

    def __call__(self, shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        return ops.convert_to_tensor(self._value, dtype)
