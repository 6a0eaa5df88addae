"""Generators, after the GLSNet paper ("A Generative Learning Steganalysis Network against the Problem of
Training-Images-Shortage"), section 2.2 and Table 1.

Each takes a float32 cover in 0..255, shaped (batch, height, width, channels), with sides that are multiples of
`SIDE_MULTIPLE`. Under the `paper` preset it returns a stego. By default it returns each sample's log odds of each
change from -reach to reach against none, ordered by change and then by channel.
"""

import math

import keras
import numpy as np
from keras import layers, ops

from glsnet_tf.fewshot.recipes import SIDE_MULTIPLE, Recipe
from glsnet_tf.networks.ivn import InstanceVarianceNormalization
from glsnet_tf.networks.residuals import band_kernels, learned_residuals, parity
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
_TRAITS_PER_CHANNEL = 3  # The inputs after the filters' calm.
# On the paths that can memorise a few pairs, so that they learn more slowly than the rest.
_RESTRAINT = 0.1


def build_generator(recipe: Recipe) -> keras.Model:
    cover = keras.Input((None, None, recipe.channels), name="cover")
    outputs = recipe.channels * (1 if recipe.regresses else 2 * recipe.reach)
    features = cover / 127.5 - 1 if recipe.regresses else _local_features(cover)
    if recipe.generator == "res":
        result = _res(features, outputs) if recipe.regresses else _slim_res(features, recipe.channels, outputs)
    else:
        result = {"fc": _fully_connected, "cnn": _plain_cnn}[recipe.generator](features, outputs)
    if not recipe.regresses:
        rate = min(float(np.mean(recipe.rates)), 0.999)
        return keras.Model(cover, result + math.log(rate / (1 - rate) / (2 * recipe.reach)), name="generator")
    return keras.Model(cover, cover + recipe.reach * (result if recipe.generator == "res" else ops.tanh(result)))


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


def _slim_res(inputs: Tensor, channels: int, outputs: int) -> Tensor:
    """RES in five layers, with three shortcuts. A wide separable layer spreads each pixel's evidence, as costs do.

    It starts from the guess that calm surroundings make a change less likely.
    """

    def linear(features: Tensor, width: int, name: str, start: np.ndarray | None = None) -> Tensor:
        initializer = "zeros" if start is None else Given(np.array(start, ndmin=4))
        return layers.Conv2D(width, 1, kernel_initializer=initializer, name=name)(features)

    calms = inputs.shape[-1] - _TRAITS_PER_CHANNEL * channels
    guess = np.random.default_rng(0).normal(0, 0.01, (inputs.shape[-1], _SPREAD_WIDTH))
    guess[:calms] -= 0.25 / calms
    local = _unit(_unit(inputs, _SLIM_WIDTH, 1, "layer1"), _SLIM_WIDTH, 3, "layer2")
    spread = _RESTRAINT * linear(local, _SPREAD_WIDTH, "layer3") + linear(inputs, _SPREAD_WIDTH, "shortcut1", guess)
    bells = np.exp(-0.5 * np.square(np.arange(-_SPREAD_RADIUS, _SPREAD_RADIUS + 1)[:, None] / [1, 2, 2.5, 4]))
    start = (bells / bells.sum(axis=0))[:, :, None] * np.eye(_SPREAD_WIDTH) / _RESTRAINT
    spread = _mirrored(spread, _SPREAD_RADIUS)
    for name, kernel in (("layer4_across", start[None]), ("layer4_down", start[:, None])):
        spread = _RESTRAINT * layers.Conv2D(
            _SPREAD_WIDTH, kernel.shape[:2], use_bias=False, kernel_initializer=Given(kernel), name=name
        )(spread)
    hidden = _unit(ops.concatenate([spread, local], axis=-1), _SLIM_WIDTH, 1, "layer5")
    return (
        _RESTRAINT * linear(hidden, outputs, "output")
        + 8 * linear(spread, outputs, "shortcut2", np.full((_SPREAD_WIDTH, outputs), 1 / _SPREAD_WIDTH))
        + linear(inputs, outputs, "shortcut3")
    )


def _mirrored(features: Tensor, border: int) -> Tensor:
    return ops.pad(features, ((0, 0), (border, border), (border, border), (0, 0)), mode="symmetric")


def _plain_cnn(features: Tensor, outputs: int) -> Tensor:
    for number in (1, 2, 3, 4):
        features = layers.Conv2D(32, 3, padding="same", name=f"conv{number}")(features)
        features = layers.ReLU()(batch_norm(f"norm{number}")(features))
    return layers.Conv2D(outputs, 1, name="output")(features)


def _fully_connected(features: Tensor, outputs: int) -> Tensor:
    """Dense layers over each 16×16 block, so that any image size works."""
    features = ops.space_to_depth(features, SIDE_MULTIPLE)
    for number in (1, 2):
        features = layers.Conv2D(256, 1, activation="tanh", name=f"dense{number}")(features)
    return ops.depth_to_space(layers.Conv2D(outputs * SIDE_MULTIPLE**2, 1, name="output")(features), SIDE_MULTIPLE)


def _local_features(cover: Tensor) -> Tensor:
    """What embedders commonly look at: how calm the surroundings are, the lowest bit, and saturation."""
    calm = (
        4 / (ops.abs(learned_residuals(_mirrored(cover, _FILTER_RADIUS), band_kernels(2 * _FILTER_RADIUS + 1))) + 1) - 2
    )
    return ops.concatenate([calm, parity(cover), ops.relu(1 - cover), ops.relu(cover - 254)], axis=-1)
