"""Detectors: from float32 views in 0..255, shaped (batch, height, width, planes), to rows of outputs.

A row is a logit, higher for a stego, and then the pooled features behind it. `srnet` is the network of Boroumand, Chen
and Fridrich, "Deep Residual Network for Steganalysis of Digital Images" (2019), at full size. It takes only the pixels.
"""

import keras
from keras import layers, ops

from glsnet_tf.networks import lite, textured
from pipelines.train.layers import batch_norm
from pipelines.train.trainer import Tensor


def build_detector(design: str, planes: int, dtype: str = "float32") -> keras.Model:
    """`design` is `srnet`, or one of `srnet-lite`'s: `pixels`, `jpeg` or `textured`. Two of these can use bfloat16."""
    view = keras.Input((None, None, planes), name="image")
    if design in ("pixels", "jpeg"):
        outputs = (lite.on_pixels if design == "pixels" else lite.on_coefficients)(view, dtype)
    else:
        outputs = _srnet(view) if design == "srnet" else textured.on_pixels(view)
    return keras.Model(view, ops.concatenate(outputs, axis=-1), name="detector")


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
