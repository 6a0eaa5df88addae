"""Detectors: a float32 image in 0..255, shaped (batch, height, width, channels), to a row of outputs: first a logit,
higher for a stego, then the pooled features behind it.

`srnet` is the network of Boroumand, Chen and Fridrich, "Deep Residual Network for Steganalysis of Digital Images"
(2019), at full size. `srnet-lite` keeps its plan (unpooled layers, then pooled residual ones, then a global mean) at a
size that a CPU can train, and starts from high-pass filters so that it need not discover them.
"""

import keras
from keras import layers, ops

from glsnet_tf.recipes import Recipe
from glsnet_tf.residuals import high_pass_kernels, learned_residuals, parity, per_channel
from pipelines.layers import FixedFilter
from pipelines.trainer import Tensor

_LITE_WIDTH = 32
_CLIP = 3.0


def build_detector(recipe: Recipe) -> keras.Model:
    image = keras.Input((None, None, recipe.channels), name="image")
    logit_and_features = _srnet(image) if recipe.detector == "srnet" else _srnet_lite(image)
    return keras.Model(image, ops.concatenate(logit_and_features, axis=-1), name="detector")


def _srnet(features: Tensor) -> list[Tensor]:
    def normed(features: Tensor, width: int, name: str, kernel: int = 3, strides: int = 1) -> Tensor:
        convolution = layers.Conv2D(
            width,
            kernel,
            strides,
            padding="same",
            kernel_initializer="he_normal",
            bias_initializer=keras.initializers.Constant(0.2),
            kernel_regularizer=keras.regularizers.L2(1e-4),
            name=name,
        )
        return layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(convolution(features))

    def two(features: Tensor, width: int, number: int) -> Tensor:
        return normed(ops.relu(normed(features, width, f"layer{number}_1")), width, f"layer{number}_2")

    for number, width in ((1, 64), (2, 16)):
        features = ops.relu(normed(features, width, f"layer{number}"))
    for number in range(3, 8):
        features = features + two(features, 16, number)
    for number, width in enumerate((16, 64, 128, 256), 8):
        pooled = layers.AveragePooling2D(3, strides=2, padding="same")(two(features, width, number))
        features = pooled + normed(features, width, f"layer{number}_shortcut", kernel=1, strides=2)
    pooled = ops.mean(two(features, 512, 12), axis=(1, 2))
    logits = layers.Dense(2, use_bias=False, name="output")(pooled)
    return [logits[:, 1:] - logits[:, :1], pooled]


def _srnet_lite(image: Tensor) -> list[Tensor]:
    """It has no batch norm, which slowed learning and would leak the label within paired batches."""
    channels = image.shape[-1]
    residuals = learned_residuals(image, 16 if channels == 1 else 8)
    clipped = ops.clip(residuals, -_CLIP, _CLIP)

    # LSB replacement moves a sample only toward its pair, which shows in the product of residual and parity.
    surprise = ops.clip(FixedFilter(per_channel(high_pass_kernels()[..., 3:4], channels))(image), -_CLIP, _CLIP)
    unpooled = [
        ops.abs(residuals),
        layers.Conv2D(16, 3, padding="same", activation="relu", name="patterns")(clipped),
        surprise * parity(layers.Cropping2D(2)(image)),
    ]
    strength, *others = map(layers.AveragePooling2D(2), unpooled)
    features = ops.concatenate([ops.log(strength + 0.2), *others], axis=-1)
    features = layers.AveragePooling2D(2)(layers.Conv2D(_LITE_WIDTH, 1, activation="relu", name="mix")(features))
    for number in (1, 2):
        hidden = layers.Conv2D(_LITE_WIDTH, 3, padding="same", activation="relu", name=f"block{number}_1")(features)
        features = features + layers.Conv2D(_LITE_WIDTH, 1, name=f"block{number}_2")(hidden)
    hidden = layers.Conv2D(2 * _LITE_WIDTH, 1, activation="relu", name="hidden")(features)
    pooled = ops.mean(hidden, axis=(1, 2))
    return [4 * layers.Dense(1, kernel_initializer="zeros", name="output")(pooled), pooled]
