"""Generators' networks, after the GLSNet paper ("A Generative Learning Steganalysis Network against the Problem of
Training-Images-Shortage"), section 2.2 and Table 1.

Each takes float32 planes in 0..255, shaped (batch, height, width, planes), with sides that are multiples of 16.
`kind` is `res`, `fc` or `cnn`.
"""

import keras
import numpy as np
from keras import layers, ops

from glsnet_tf.inputs.views import GENERATOR_GRID
from glsnet_tf.networks.ivn import InstanceVarianceNormalization
from glsnet_tf.networks.residuals import band_kernels, learned_residuals, mirrored, parity
from pipelines.train.layers import Given, batch_norm
from pipelines.train.trainer import Tensor

# Table 1: each layer's (width, kernel) convolutions. Layers 7 to 12 end in a 3×3 max-pool of stride 1.
_RES_LAYERS = [
    [(16, 3)],
    [(32, 3)],
    [(32, 1), (32, 3)],
    [(32, 1), (32, 1)],
    [(32, 1), (32, 1)],
    [(32, 1), (64, 3)],
    [(64, 1), (64, 1)],
    [(64, 1), (128, 1)],
    [(128, 1), (128, 1)],
    [(128, 1), (256, 3)],
    [(256, 1), (256, 1)],
    [(256, 1), (0, 1)],  # As wide as the image has channels.
]
# The paper's figure is not available. It speaks of three types of layer, so the input joins the last of each type:
# layer 2 (plain), layer 6 (two convolutions) and, as the sum with the cover, layer 12 (pooled).
_INNER_SHORTCUTS = (2, 6)
_SLIM_WIDTH = 8
_SPREAD_WIDTH, _SPREAD_RADIUS = 4, 7
_FILTER_RADIUS = 4
# On the paths that can memorise a few pairs, so that they learn more slowly than the rest.
_RESTRAINT = 0.1


def build_regressor(kind: str, channels: int, reach: int) -> keras.Model:
    """As in the paper: from a cover to its stego, which is cover + reach·tanh(…)."""
    cover = keras.Input((None, None, channels), name="cover")
    features = cover / 127.5 - 1
    change = _res(features, channels) if kind == "res" else ops.tanh(_BASELINES[kind](features, channels))
    return keras.Model(cover, cover + reach * change)


def build_corrector(kind: str, channels: int, *, jpeg: bool) -> keras.Model:
    """From a generator's view to three numbers for each sample, ordered by number and then by channel.

    They add to the log odds of a change, of each step up, and of each step outward. All start at zero.
    """
    view = keras.Input((None, None, 2 if jpeg else channels), name="cover")
    features = _coefficient_features(view) if jpeg else _pixel_features(view)
    return keras.Model(view, {"res": _slim_res, **_BASELINES}[kind](features, 3 * channels), name="generator")


def _unit(features: Tensor, width: int, kernel: int, name: str) -> Tensor:
    features = layers.Conv2D(width, kernel, padding="same", name=name)(features)
    return ops.tanh(InstanceVarianceNormalization()(features))


def _res(image: Tensor, outputs: int) -> Tensor:
    features = image
    for number, convolutions in enumerate(_RES_LAYERS, 1):
        for part, (width, kernel) in enumerate(convolutions, 1):
            features = _unit(features, width or outputs, kernel, f"layer{number}_{part}")
        if number >= 7:
            features = layers.MaxPooling2D(3, strides=1, padding="same")(features)
        if number in _INNER_SHORTCUTS:
            features = features + ops.mean(image, axis=-1, keepdims=True)
    return features


def _slim_res(inputs: Tensor, outputs: int) -> Tensor:
    """RES in five layers, with three shortcuts. A wide separable layer spreads each pixel's evidence, as costs do."""

    def linear(features: Tensor, width: int, name: str, start: np.ndarray | None = None) -> Tensor:
        initializer = "zeros" if start is None else Given(np.array(start, ndmin=4))
        return layers.Conv2D(width, 1, kernel_initializer=initializer, name=name)(features)

    guess = np.random.default_rng(0).normal(0, 0.05, (inputs.shape[-1], _SPREAD_WIDTH))
    local = _unit(_unit(inputs, _SLIM_WIDTH, 1, "layer1"), _SLIM_WIDTH, 3, "layer2")
    spread = _RESTRAINT * linear(local, _SPREAD_WIDTH, "layer3") + linear(inputs, _SPREAD_WIDTH, "shortcut1", guess)
    bells = np.exp(-0.5 * np.square(np.arange(-_SPREAD_RADIUS, _SPREAD_RADIUS + 1)[:, None] / [1, 2, 2.5, 4]))
    start = (bells / bells.sum(axis=0))[:, :, None] * np.eye(_SPREAD_WIDTH) / _RESTRAINT
    spread = mirrored(spread, _SPREAD_RADIUS)
    for name, kernel in (("layer4_across", start[None]), ("layer4_down", start[:, None])):
        spread = _RESTRAINT * layers.Conv2D(
            _SPREAD_WIDTH, kernel.shape[:2], use_bias=False, kernel_initializer=Given(kernel), name=name
        )(spread)
    hidden = _unit(ops.concatenate([spread, local], axis=-1), _SLIM_WIDTH, 1, "layer5")
    return (
        _RESTRAINT * linear(hidden, outputs, "output")
        + linear(spread, outputs, "shortcut2")
        + _RESTRAINT * linear(inputs, outputs, "shortcut3")
    )


def _plain_cnn(features: Tensor, outputs: int) -> Tensor:
    for number in (1, 2, 3, 4):
        features = layers.Conv2D(32, 3, padding="same", name=f"conv{number}")(features)
        features = layers.ReLU()(batch_norm(f"norm{number}")(features))
    return layers.Conv2D(outputs, 1, name="output")(features)


def _fully_connected(features: Tensor, outputs: int) -> Tensor:
    """Dense layers over each 16×16 block, so that any image size works."""
    features = ops.space_to_depth(features, GENERATOR_GRID)
    for number in (1, 2):
        features = layers.Conv2D(256, 1, activation="tanh", name=f"dense{number}")(features)
    return ops.depth_to_space(layers.Conv2D(outputs * GENERATOR_GRID**2, 1, name="output")(features), GENERATOR_GRID)


_BASELINES = {"fc": _fully_connected, "cnn": _plain_cnn}


def _pixel_features(cover: Tensor) -> Tensor:
    """What tools commonly look at: how calm and how skewed the surroundings are, the lowest bit, and brightness."""
    residuals = learned_residuals(mirrored(cover, _FILTER_RADIUS), band_kernels(2 * _FILTER_RADIUS + 1))
    softened = 1 / (ops.abs(residuals) + 1)
    traits = [4 * softened - 2, residuals * softened, parity(cover), ops.relu(1 - cover), ops.relu(cover - 254)]
    return ops.concatenate([*traits, cover / 127.5 - 1], axis=-1)


def _coefficient_features(view: Tensor) -> Tensor:
    shifted, step = ops.split(view, 2, axis=-1)
    size = ops.abs(shifted - 128)
    traits = [ops.minimum(size, 1), ops.log1p(size), ops.log1p(size * step) / 2, ops.log(step) - 3, parity(size)]
    return ops.concatenate([*traits, ops.sign(shifted - 128)], axis=-1)
