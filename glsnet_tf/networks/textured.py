"""`srnet-lite` as format version 1 stores it, beside a texture map. Such runs can be resumed and fine-tuned."""

from keras import layers, ops

from glsnet_tf.networks.residuals import high_pass_kernels, learned_residuals, parity, per_channel
from pipelines.train.layers import FixedFilter
from pipelines.train.trainer import Tensor

_WIDTH = 24
_CLIP = 3.0


def on_pixels(image_and_map: Tensor) -> list[Tensor]:
    channels = image_and_map.shape[-1] - 1
    image, texture = ops.split(image_and_map, [channels], axis=-1)
    residuals = learned_residuals(image, high_pass_kernels(8 if channels == 1 else 6))
    clipped = ops.clip(residuals, -_CLIP, _CLIP)

    # LSB replacement moves a sample only toward its pair, which shows in the product of residual and parity.
    surprise = ops.clip(FixedFilter(per_channel(high_pass_kernels(4)[..., 3:], channels))(image), -_CLIP, _CLIP)
    unpooled = [
        ops.abs(residuals),
        layers.Conv2D(16, 3, padding="same", activation="relu", name="patterns")(clipped),
        surprise * parity(layers.Cropping2D(2)(image)),
    ]
    strength, *others = map(layers.AveragePooling2D(2), unpooled)
    features = ops.concatenate([ops.log(strength + 0.2), *others], axis=-1)
    features = layers.AveragePooling2D(2)(layers.Conv2D(_WIDTH, 1, activation="relu", name="mix")(features))
    weight = layers.AveragePooling2D(4)(layers.Cropping2D(2)(texture)) / 51
    features += layers.Conv2D(_WIDTH, 1, name="texture")(ops.concatenate([weight, ops.sqrt(weight)], axis=-1))
    for number in (1, 2):
        hidden = layers.Conv2D(_WIDTH, 3, padding="same", activation="relu", name=f"block{number}_1")(features)
        features += layers.Conv2D(_WIDTH, 1, name=f"block{number}_2")(hidden)
    hidden = layers.Conv2D(64, 1, activation="relu", name="hidden")(features)

    # Plain and weighted means, so that a tool that hides in texture is not diluted by all the rest.
    plain, busy, busiest = (ops.mean(part, axis=(1, 2)) for part in (hidden, hidden * weight, hidden * weight**2))
    logit = layers.Dense(1, kernel_initializer="zeros", name="output")(ops.concatenate([2 * plain, 8 * busy], axis=-1))
    return [logit, plain, busy, busiest]
