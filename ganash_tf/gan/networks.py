"""Encoder, decoder and critic.

`table-1` follows Subramaniyan et al., "GANash - A GAN approach to steganography", section V, with LeakyReLU added to
the hidden stages. `steganogan` is the dense variant of Zhang et al., "SteganoGAN". `default` keeps the paper's four
stages, adds phase inputs, and narrows the kernels. The networks of `paper` are in `residual.networks`.

Images are float32 in 0..255, shaped (batch, height, width, channels). A message has `depth` channels of -1 or 1, or 0
where a pixel carries nothing. Every convolution is valid, so outputs are smaller by the network's radius on each side.
"""

import math

import keras
import numpy as np
from keras import layers, ops

from ganash_tf.gan.recipes import MIXES, Recipe
from pipelines.train.layers import FixedFilter, batch_norm
from pipelines.train.trainer import Tensor


def changes(recipe: Recipe) -> np.ndarray:
    """The changes that the default encoder chooses from for each sample. Saturated grey needs one more step."""
    reach = 3 if recipe.channels == 1 else 2
    return np.arange(-reach, reach + 1, dtype=np.float32)


def build_encoder(recipe: Recipe) -> keras.Model:
    """(cover, message) to the stego; for the default preset, to each sample's logits over `changes`."""
    cover = keras.Input((None, None, recipe.channels), name="cover")
    message = keras.Input((None, None, recipe.depth), name="message")
    build = {"default": _phase_encoder, "table-1": _paper_encoder, "steganogan": _dense_encoder}[recipe.present_name]
    return keras.Model([cover, message], build(cover, message, recipe), name="encoder")


def build_decoder(recipe: Recipe) -> keras.Model:
    """The stego to one logit per message bit."""
    stego = keras.Input((None, None, recipe.channels), name="stego")
    width = recipe.decoder_width
    if recipe.preset == "default":
        features, kernel = _pointwise_stages(_phases(stego, recipe), width), 1
    elif recipe.preset == "steganogan":
        features, kernel = _dense_stages(_stage(_unit(stego), width, 1), width), 3
    else:
        features, kernel = _stages(_unit(stego), width), 3
    return keras.Model(stego, layers.Conv2D(recipe.depth, kernel, name="output")(features), name="decoder")


def build_critic(recipe: Recipe) -> keras.Model:
    """An image to one score, higher for a stego."""
    image = keras.Input((None, None, recipe.channels), name="image")
    # Changes of ±1 drown in raw pixels, so the default critic looks at differences between neighbours.
    features = _residuals(image) if recipe.preset == "default" else _unit(image)
    scores = layers.Conv2D(1, 1, name="output")(_stages(features, 32))
    return keras.Model(image, ops.mean(scores, axis=(1, 2, 3)), name="critic")


def finished_encoder(encoder: keras.Model, recipe: Recipe) -> keras.Model:
    """(cover, message) to whole numbers in 0..255, for any preset."""
    (cover, message), output = encoder.inputs, encoder.outputs[0]
    if recipe.preset == "default":
        output = _crop(cover, recipe.encoder_radius) + likeliest_change(output, recipe)
    return keras.Model([cover, message], ops.clip(ops.round(output), 0, 255))


def likeliest_change(logits: Tensor, recipe: Recipe) -> Tensor:
    """An argmax over each sample's logits, in operators that LiteRT accelerates."""
    options = changes(recipe)
    per_change = ops.split(logits, len(options), axis=-1)
    best = per_change[0]
    for candidate in per_change[1:]:
        best = ops.maximum(best, candidate)
    # Each term is 1 until the best has been passed, so their sum is its index.
    index, seen = 0.0, per_change[0]
    for candidate in per_change[1:]:
        index = index + ops.minimum((best - seen) * 1e20, 1.0)
        seen = ops.maximum(seen, candidate)
    return index + float(options[0])


def forbidding(values: Tensor) -> Tensor:
    """What to add to a logit so that no value outside 0..255 can win."""
    return -1e4 * ops.relu(ops.abs(values - 127.5) - 127.5)


def _unit(image: Tensor) -> Tensor:
    return image / 127.5 - 1


def _crop(features: Tensor, border: int) -> Tensor:
    return layers.Cropping2D(border)(features) if border else features


def _stage(features: Tensor, width: int, number: int) -> Tensor:
    features = layers.Conv2D(width, 3, name=f"conv{number}")(features)
    return batch_norm(f"norm{number}")(layers.LeakyReLU(0.01)(features))


def _stages(features: Tensor, width: int) -> Tensor:
    for number in (1, 2, 3):
        features = _stage(features, width, number)
    return features


def _dense_stages(features: Tensor, width: int) -> Tensor:
    """Stages two and three, each joined to all that came before."""
    for number in (2, 3):
        features = ops.concatenate([_crop(features, 1), _stage(features, width, number)], axis=-1)
    return features


def _pointwise_stages(features: Tensor, width: int) -> Tensor:
    for number in (1, 2, 3):
        convolution = layers.Conv2D(width, 1, kernel_initializer="he_normal", name=f"conv{number}")
        features = layers.LeakyReLU(0.1)(convolution(features))
    return features


def _phases(image: Tensor, recipe: Recipe) -> Tensor:
    """`cos` and `sin` of `2π · 2**k · (mix · pixel) / 2**depth` for k < depth, as 2 · depth channels.

    They depend only on the mix's remainder, so a change of ±1 looks the same at any brightness.
    """
    octaves = 2.0 ** np.arange(recipe.depth) / 2**recipe.depth
    turns = FixedFilter(np.outer(MIXES[recipe.channels, recipe.depth], octaves))(image)
    # Whole turns go first: that step is exact in float32, so every processor sees the same small angles.
    angles = (turns - ops.floor(turns)) * (2 * math.pi)
    return ops.concatenate([ops.cos(angles), ops.sin(angles)], axis=-1)


def _residuals(image: Tensor) -> Tensor:
    """Each channel's second differences across and down, squashed so that edges do not dominate."""
    kernel = np.zeros((3, 3, 2))
    kernel[1, :, 0] = kernel[:, 1, 1] = [-1, 2, -1]
    channels = image.shape[-1]
    per_channel = np.einsum("yxd,io->yxido", kernel, np.eye(channels)).reshape(3, 3, channels, -1)
    return ops.tanh(FixedFilter(per_channel / 6)(image))


def _phase_encoder(cover: Tensor, message: Tensor, recipe: Recipe) -> Tensor:
    centre = _crop(cover, 1)
    near_black, near_white = ops.relu(2 - centre), ops.relu(centre - 253)
    inputs = [_phases(centre, recipe), _crop(message, 1), near_black, near_white, _residuals(cover)]
    features = _pointwise_stages(ops.concatenate(inputs, axis=-1), recipe.encoder_width)
    options = changes(recipe)
    logits = layers.Conv2D(len(options) * recipe.channels, 1, name="output")(features)
    # Logits are ordered by change, then by channel.
    copies = np.tile(np.eye(recipe.channels), len(options))
    results = FixedFilter(copies)(centre) + np.repeat(options, recipe.channels)
    return logits + forbidding(results)


def _paper_encoder(cover: Tensor, message: Tensor, recipe: Recipe) -> Tensor:
    features = _stages(ops.concatenate([_unit(cover), message], axis=-1), recipe.encoder_width)
    return (layers.Conv2D(recipe.channels, 3, activation="tanh", name="output")(features) + 1) * 127.5


def _dense_encoder(cover: Tensor, message: Tensor, recipe: Recipe) -> Tensor:
    first = _stage(_unit(cover), recipe.encoder_width, 1)
    features = _dense_stages(ops.concatenate([first, _crop(message, 1)], axis=-1), recipe.encoder_width)
    return _crop(cover, recipe.encoder_radius) + 127.5 * layers.Conv2D(recipe.channels, 3, name="output")(features)
