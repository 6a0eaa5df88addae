"""Instance variance normalisation, from the GLSNet paper, section 2.2."""

from typing import Any

import keras
from keras import ops

from pipelines.train.trainer import Tensor


@keras.saving.register_keras_serializable("glsnet")
class InstanceVarianceNormalization(keras.Layer):
    """y = x / sqrt(σ² + ε), with σ² taken over each image's channel. The mean is not removed, so signs survive.

    Gradients come from this formula; those printed in the paper belong to another. Channels come last.
    """

    def __init__(self, epsilon: float = 1e-5, **options: Any) -> None:
        super().__init__(**options)
        self.epsilon = epsilon

    def call(self, features: Tensor) -> Tensor:
        return features * ops.rsqrt(ops.var(features, axis=(1, 2), keepdims=True) + self.epsilon)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}
