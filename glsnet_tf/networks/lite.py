"""`srnet-lite`: SRNet's plan (unpooled layers, pooled residual ones, a global mean) at a size that a CPU can train.

It starts from high-pass filters, so that it need not discover them. It has no batch norm, which slowed learning and
would leak the label within paired batches. Its activations leak, so that no unit can die for good.
"""

from keras import layers, ops

from glsnet_tf.networks.residuals import KERNEL_SIDE, high_pass_kernels, learned_residuals, mirrored, parity
from pipelines.train.layers import dtype_policy
from pipelines.train.trainer import Tensor

_CLIP = 3.0
_LEAK = 0.1
_BORDER = KERNEL_SIDE // 2


def on_pixels(view: Tensor, dtype: str) -> list[Tensor]:
    """`view` is (batch, height, width, channels + 1). All but the filters and the output compute in `dtype`."""
    channels = view.shape[-1] - 1
    image, shown_map = ops.split(view, [channels], axis=-1)
    residuals = ops.cast(learned_residuals(image, high_pass_kernels(16 if channels == 1 else 8)), dtype)
    root_chance = layers.Cropping2D(_BORDER)(shown_map) / 255
    patterns = _convolution(24, 3, "patterns", dtype)(ops.clip(residuals, -_CLIP, _CLIP))
    # A change is as likely up as down, so only sizes go on.
    strength, shape = (_halved(ops.abs(part), dtype) for part in (residuals, patterns))
    place = ops.cast(_halved(3 * root_chance, "float32"), dtype)
    features = _convolution(32, 1, "mix", dtype)(ops.concatenate([ops.log(strength + 0.2), shape, place], axis=-1))
    weight = 5 * layers.AveragePooling2D(4)(ops.square(root_chance))
    return _judge(_halved(ops.leaky_relu(features, _LEAK), dtype), weight, dtype)


def on_coefficients(view: Tensor, dtype: str) -> list[Tensor]:
    """`view` is (batch, height, width, 3), in whole blocks.

    What a change leaves behind depends on its place in the block, so each block's 64 places become channels.
    """
    image, shifted, shown_map = ops.split(view, 3, axis=-1)
    root_chance, size = shown_map / 255, ops.abs(shifted - 128)
    residuals = learned_residuals(mirrored(image, _BORDER), high_pass_kernels(4))
    values = [ops.minimum(size, 1), ops.clip(size - 1, 0, 1), parity(size) / 2, ops.log1p(size) / 2, 3 * root_chance]
    by_block = [
        _convolution(48, 1, name, dtype)(ops.space_to_depth(ops.cast(planes, dtype), 8))
        for name, planes in (("noise", ops.log(ops.abs(residuals) + 0.5)), ("values", ops.concatenate(values, axis=-1)))
    ]
    weight = 2 * ops.sqrt(layers.AveragePooling2D(8)(ops.square(root_chance)))
    return _judge(ops.leaky_relu(by_block[0] + by_block[1], _LEAK), weight, dtype)


def _judge(features: Tensor, weight: Tensor, dtype: str) -> list[Tensor]:
    """The logit and the means behind it. The weighted ones keep a tool that hides in few places from being diluted."""
    width = features.shape[-1]
    for number in (1, 2):
        hidden = ops.leaky_relu(_convolution(width, 3, f"block{number}_1", dtype)(features), _LEAK)
        features += _convolution(width, 1, f"block{number}_2", dtype)(hidden)
    hidden = ops.cast(ops.leaky_relu(_convolution(64, 1, "hidden", dtype)(features), _LEAK), "float32")
    plain, likely, likeliest = (ops.mean(part, axis=(1, 2)) for part in (hidden, hidden * weight, hidden * weight**2))
    output = layers.Dense(1, kernel_initializer="zeros", name="output")
    return [output(ops.concatenate([2 * plain, 8 * likely], axis=-1)), plain, likely, likeliest]


def _convolution(width: int, kernel: int, name: str, dtype: str) -> layers.Layer:
    return layers.Conv2D(width, kernel, padding="same", name=name, dtype=dtype_policy(dtype))


def _halved(features: Tensor, dtype: str) -> Tensor:
    return layers.AveragePooling2D(2, dtype=dtype_policy(dtype))(features)
