"""The paper's four 3×3 stages, in a form that trains quickly on a CPU. Shapes are as in `gan.networks`.

The functions that these networks can express are the paper's, apart from the encoder's residual output. Only the way
in which the weights are stored differs: see `PixelConvolution` and `NormalisedConvolution`.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ganash_tf.gan.recipes import Recipe
from pipelines.train.layers import FixedFilter
from pipelines.train.trainer import Tensor

_SLOPE = 0.01
_LARGEST_CHANGE = 64.0
_PASSES_WITH_STATISTICS = 200


def whitening(channels: int) -> np.ndarray:
    """`(Σ + 4)^(-1/2)`, where Σ is a rough covariance of a photo's 3×3 patches, flattened as (row, column, channel).

    Samples have a spread of 67 levels, and correlate by 0.95 for each pixel apart and by 0.96 across channels.
    """
    places = np.indices((3, 3)).reshape(2, -1).T
    across_pixels = 0.95 ** np.linalg.norm(places[:, None] - places, axis=-1)
    variances, axes = np.linalg.eigh(67**2 * np.kron(across_pixels, 0.96 + 0.04 * np.eye(channels)))
    return np.asarray(axes / np.sqrt(variances + 4) @ axes.T, np.float32)


class _Convolution(keras.Layer):
    """A valid convolution whose kernel and bias are computed from its weights by `folded`."""

    def __init__(self, filters: int, name: str, size: int = 3, precision: str = "float32") -> None:
        super().__init__(name=name, autocast=False)
        self.filters, self.size, self.precision = filters, size, precision

    def build(self, shape: tuple[Any, ...]) -> None:
        self.kernel = self.add_weight((self.size, self.size, shape[-1], self.filters), "lecun_normal", name="kernel")
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    def folded(self) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def convolve(self, features: Tensor, precision: str) -> Tensor:
        features, kernel, bias = (ops.cast(part, precision) for part in (features, *self.folded()))
        return ops.conv(features, kernel) + bias

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape[0], None, None, self.filters


class PixelConvolution(_Convolution):
    """A first stage. Its kernel for the image's channels is `whitening` times the weights.

    A message fits where photos vary least, which is a hundred times less than in brightness. With plain weights, the
    optimiser spends most of its steps on shutting out the photo.
    """

    def __init__(self, filters: int, channels: int) -> None:
        super().__init__(filters, "conv1")
        self.channels = channels

    def folded(self) -> tuple[Tensor, Tensor]:
        for_image, for_message = self.kernel[:, :, : self.channels], self.kernel[:, :, self.channels :]
        whitened = ops.matmul(whitening(self.channels), ops.reshape(for_image, (-1, self.filters)))
        return ops.concatenate([ops.reshape(whitened, for_image.shape), for_message], axis=2), self.bias

    def call(self, features: Tensor) -> Tensor:
        return self.convolve(features, "float32")  # Pixels need more than bfloat16's 8 bits.


class NormalisedConvolution(_Convolution):
    """LeakyReLU, batch norm and the next stage's convolution, with the norm folded into the kernel.

    The statistics are running means that stop after the first steps. Those of a few crops are so noisy that they would
    drown the message. The norm needs no scale or shift of its own, as the kernel and the bias can express both.
    """

    def build(self, shape: tuple[Any, ...]) -> None:
        super().build(shape)
        shared = {"trainable": False, "aggregation": "mean"}
        self.mean = self.add_weight(shape[-1:], "zeros", name="mean", **shared)
        self.variance = self.add_weight(shape[-1:], "ones", name="variance", **shared)
        self.steps = self.add_weight((), "zeros", name="steps", **shared)

    def folded(self) -> tuple[Tensor, Tensor]:
        kernel = self.kernel * ops.rsqrt(self.variance + 1e-3)[:, None]
        return kernel, self.bias - ops.sum(kernel * self.mean[:, None], axis=(0, 1, 2))

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        precision = self.precision if training else "float32"
        features = ops.leaky_relu(ops.cast(features, precision), _SLOPE)
        if training:
            self._observe(ops.cast(ops.stop_gradient(features)[:, ::8, ::8], "float32"))
        return self.convolve(features, precision)

    def _observe(self, sample: Tensor) -> None:
        rate = ops.where(self.steps < _PASSES_WITH_STATISTICS, 0.02, 0.0)
        self.variance.assign_add(rate * (ops.mean(ops.square(sample - self.mean), axis=(0, 1, 2)) - self.variance))
        self.mean.assign_add(rate * (ops.mean(sample, axis=(0, 1, 2)) - self.mean))
        self.steps.assign_add(1.0)


def _stages(features: Tensor, recipe: Recipe, width: int, outputs: int, precision: str, last_size: int = 3) -> Tensor:
    features = PixelConvolution(width, recipe.channels)(features)
    for number in (2, 3):
        features = NormalisedConvolution(width, f"conv{number}", precision=precision)(features)
    return ops.cast(NormalisedConvolution(outputs, "output", last_size, precision)(features), "float32")


def build_networks(recipe: Recipe, precision: str) -> dict[str, keras.Model]:
    """The encoder, the decoder and the critic. In training, all but their first stages compute in `precision`."""
    image = keras.Input((None, None, recipe.channels), name="cover")
    message = keras.Input((None, None, recipe.depth), name="message")
    centred = image - 127.5
    change = _stages(ops.concatenate([centred, message], -1), recipe, recipe.encoder_width, recipe.channels, precision)
    stego = layers.Cropping2D(recipe.encoder_radius)(image) + _LARGEST_CHANGE * ops.tanh(change / 32)
    logits = 2 * _stages(centred, recipe, recipe.decoder_width, recipe.depth, precision)
    score = ops.mean(_stages(centred, recipe, 32, 1, precision, last_size=1), axis=(1, 2, 3))
    return {
        "encoder": keras.Model([image, message], stego, name="encoder"),
        "decoder": keras.Model(image, logits, name="decoder"),
        "critic": keras.Model(image, score, name="critic"),
    }


def build_gradient(decoder: keras.Model, recipe: Recipe) -> keras.Model:
    """(message, stego) to the gradient of `Σ softplus(-message · logits)` by the stego, and then the logits.

    The logits get a border of zeros, so that both have the stego's size. The backward pass is written out as
    convolutions with flipped kernels, since LiteRT has no gradients of its own.
    """
    stego = keras.Input((None, None, recipe.channels), name="stego")
    message = keras.Input((None, None, recipe.depth), name="message")
    stages = [layer for layer in decoder.layers if isinstance(layer, _Convolution)]
    outputs = [stego - 127.5]
    for stage in stages:
        outputs.append(stage(outputs[-1]))
    logits = 2 * outputs.pop()
    gradient = -2 * message * ops.sigmoid(-message * logits)
    for stage, before in zip(stages[::-1], outputs[::-1], strict=True):
        flipped = ops.convert_to_numpy(stage.folded()[0])[::-1, ::-1].swapaxes(2, 3)
        gradient = FixedFilter(flipped)(layers.ZeroPadding2D(2)(gradient))
        if stage is not stages[0]:  # LeakyReLU's derivative, in operators that LiteRT accelerates.
            gradient = gradient * ops.maximum(ops.relu6(before * 1e6) / 6, _SLOPE)
    padded = layers.ZeroPadding2D(recipe.decoder_radius)(logits)
    return keras.Model([message, stego], ops.concatenate([gradient, padded], axis=-1), name="gradient")
