"""Keras layers that several models use."""

import keras
import numpy as np
from keras import ops

from pipelines.train import replicas
from pipelines.train.trainer import Tensor

# Filters learn at this fraction of the rate: a small error lets image content leak through them.
_FILTER_RATE = 1 / 8


def batch_norm(name: str) -> keras.Layer:
    """Its statistics span all replicas, which would otherwise drift apart."""
    return keras.layers.BatchNormalization(momentum=0.9, synchronized=replicas.count() > 1, name=name)


def dtype_policy(dtype: str) -> str:
    """For a layer that computes in `dtype`. The weights stay float32 either way."""
    return dtype if dtype == "float32" else f"mixed_{dtype}"


class FixedFilter(keras.Layer):
    """A valid convolution whose kernel is part of the design, not learned. A matrix stands for a 1×1 kernel."""

    def __init__(self, kernel: np.ndarray) -> None:
        super().__init__()
        self._kernel = np.array(kernel, np.float32, ndmin=4)

    def call(self, image: Tensor) -> Tensor:
        return ops.conv(image, ops.convert_to_tensor(self._kernel))

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return shape[0], None, None, self._kernel.shape[-1]


class HighPass(keras.Layer):
    """Learned filters that always sum to zero in each channel, so that brightness cannot pass."""

    def __init__(self, start: np.ndarray, name: str) -> None:
        super().__init__(name=name)
        self.kernel = self.add_weight(shape=start.shape, initializer=Given(start / _FILTER_RATE), name="kernel")

    def call(self, image: Tensor) -> Tensor:
        return ops.conv(image - 128, _FILTER_RATE * (self.kernel - ops.mean(self.kernel, axis=(0, 1), keepdims=True)))

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return shape[0], None, None, self.kernel.shape[-1]


class Given(keras.initializers.Initializer):
    """Starts a weight at these values."""

    def __init__(self, value: np.ndarray) -> None:
        self._value = value

    def __call__(self, shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        return ops.convert_to_tensor(self._value, dtype)
