"""Detectors: a float32 image in 0..255, shaped (batch, height, width, channels), to a row of outputs: first a logit,
higher for a stego, then the pooled features behind it. The lite one takes the texture map as a last channel.

`srnet` is the network of Boroumand, Chen and Fridrich, "Deep Residual Network for Steganalysis of Digital Images"
(2019), at full size. `srnet-lite` keeps its plan (unpooled layers, then pooled residual ones, then a global mean) at a
size that a CPU can train, and starts from high-pass filters so that it need not discover them.
"""

import keras
from keras import layers, ops

from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.networks.residuals import high_pass_kernels, learned_residuals, parity, per_channel
from pipelines.train.layers import FixedFilter, batch_norm
from pipelines.train.trainer import Tensor

_LITE_WIDTH = 24
_CLIP = 3.0


def build_detector(recipe: Recipe) -> keras.Model:
    image = keras.Input((None, None, recipe.channels + recipe.texture), name="image")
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
        return batch_norm(f"{name}_norm")(convolution(features))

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


def _srnet_lite(image_and_map: Tensor) -> list[Tensor]:
    """It has no batch norm, which slowed learning and would leak the label within paired batches."""
    channels = image_and_map.shape[-1] - 1
    image, texture = ops.split(image_and_map, [channels], axis=-1)
    residuals = learned_residuals(image, high_pass_kernels()[..., : 8 if channels == 1 else 6])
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
    weight = layers.AveragePooling2D(4)(layers.Cropping2D(2)(texture)) / 51
    features += layers.Conv2D(_LITE_WIDTH, 1, name="texture")(ops.concatenate([weight, ops.sqrt(weight)], axis=-1))
    for number in (1, 2):
        hidden = layers.Conv2D(_LITE_WIDTH, 3, padding="same", activation="relu", name=f"block{number}_1")(features)
        features += layers.Conv2D(_LITE_WIDTH, 1, name=f"block{number}_2")(hidden)
    hidden = layers.Conv2D(64, 1, activation="relu", name="hidden")(features)

    # Plain and weighted means, so that a tool that hides in texture is not diluted by all the rest.
    plain, busy, busiest = (ops.mean(part, axis=(1, 2)) for part in (hidden, hidden * weight, hidden * weight**2))
    logit = layers.Dense(1, kernel_initializer="zeros", name="output")(ops.concatenate([2 * plain, 8 * busy], axis=-1))
    return [logit, plain, busy, busiest]
