"""The prep, hiding and reveal networks of Baluja, "Hiding Images in Plain Sight: Deep Steganography" (2017).

`paper` has the original's size. `plain` keeps the three networks and their stages of 3×3, 4×4 and 5×5 convolutions,
but works on 4×4 blocks and adds its output to the cover, so that a CPU can train it. `default` also hides through
remainders: the hiding network picks one of 8 levels for each sample, and the sample moves to the nearest value with
that remainder. The cover then never disturbs the reveal network.

Images are float32 in 0..255, shaped (batch, height, width, channels). The default networks also take a dither of the
same shape, which is added to the levels so that the change looks like plain noise.
"""

import keras
import numpy as np
from keras import layers, ops

from ganash_tf.baluja.recipes import BLOCK, LEVELS, Recipe
from ganash_tf.baluja.spectrum import Spectrum
from pipelines.train.layers import FixedFilter, Given
from pipelines.train.trainer import Tensor

_KERNELS = (3, 4, 5)
_REFINEMENT_GAIN = 4.0
_SPREAD = 32.0  # The `plain` networks count in this many grey levels.


def build_networks(recipe: Recipe) -> dict[str, keras.Model]:
    """prep: (secret) to features. hiding: (features, cover) to the stego. reveal: (stego) to the secret."""
    return {"default": _level_networks, "plain": _plain_networks, "paper": _paper_networks}[recipe.preset](recipe)


def whole_hider(networks: dict[str, keras.Model], recipe: Recipe) -> keras.Model:
    """Prep and hiding in one: (cover[, dither], secret) to whole numbers in 0..255."""
    cover, secret, dither = _image(recipe, "cover"), _image(recipe, "secret"), _dither(recipe)
    stego = networks["hiding"]([networks["prep"]([secret, *dither]), cover, *dither])
    return keras.Model([cover, *dither, secret], to_8_bits(stego))


def whole_revealer(networks: dict[str, keras.Model], recipe: Recipe) -> keras.Model:
    """([dither, ]stego) to whole numbers in 0..255."""
    stego, dither = _image(recipe, "stego"), _dither(recipe)
    return keras.Model([*dither, stego], to_8_bits(networks["reveal"]([stego, *dither])))


def to_8_bits(image: Tensor) -> Tensor:
    return ops.clip(ops.round(image), 0, 255)


def _image(recipe: Recipe, name: str) -> Tensor:
    return keras.Input((None, None, recipe.channels), name=name)


def _dither(recipe: Recipe) -> list[Tensor]:
    return [_image(recipe, "dither")] if recipe.uses_levels else []


def _side_by_side(features: Tensor, widths: tuple[int, ...], name: str, activation: str | None = None) -> Tensor:
    branches = [
        layers.Conv2D(width, kernel, padding="same", activation=activation, name=f"{name}_{kernel}x{kernel}")(features)
        for kernel, width in zip(_KERNELS, widths, strict=True)
    ]
    return ops.concatenate(branches, axis=-1)


def _paper_networks(recipe: Recipe) -> dict[str, keras.Model]:
    def stages(features: Tensor, count: int) -> Tensor:
        for number in range(1, count + 1):
            features = _side_by_side(features, (recipe.width,) * 3, f"stage{number}", "relu")
        return features

    def picture(features: Tensor) -> Tensor:
        return (layers.Conv2D(recipe.channels, 1, name="output")(features) + 0.5) * 255

    secret, cover, stego = (_image(recipe, name) for name in ("secret", "cover", "stego"))
    features = keras.Input((None, None, 3 * recipe.width), name="features")
    joined = ops.concatenate([features, cover / 255 - 0.5], axis=-1)
    return {
        "prep": keras.Model([secret], stages(secret / 255 - 0.5, recipe.prep_stages), name="prep"),
        "hiding": keras.Model([features, cover], picture(stages(joined, recipe.hiding_stages)), name="hiding"),
        "reveal": keras.Model([stego], picture(stages(stego / 255 - 0.5, recipe.reveal_stages)), name="reveal"),
    }


def _trunk(inputs: list[Tensor], start: np.ndarray, stages: int, width: int) -> Tensor:
    """A linear path that starts as the matrix `start`, plus gated residual stages whose output starts at zero."""
    joined = ops.concatenate(inputs, axis=-1)
    features = layers.Conv2D(width, 1, name="input")(joined)
    for number in range(1, stages + 1):
        name = f"stage{number}"
        branches = _side_by_side(features, (width // 2, width // 4, width // 4), name)
        # The gate lets the network scale what it stores by the local contrast.
        gated = branches * layers.Conv2D(width, 1, activation="tanh", name=f"{name}_gate")(features)
        features = features + layers.Conv2D(width, 1, kernel_initializer="zeros", name=f"{name}_join")(gated)
    kernel = np.zeros((3, 3, *start.shape), np.float32)
    kernel[1, 1] = start
    linear = layers.Conv2D(start.shape[1], 3, padding="same", kernel_initializer=Given(kernel), name="linear")
    return linear(inputs[0]) + layers.Conv2D(start.shape[1], 1, kernel_initializer="zeros", name="output")(features)


def _plain_networks(recipe: Recipe) -> dict[str, keras.Model]:
    slots = BLOCK * BLOCK * recipe.channels
    identity = np.eye(slots)

    def blocks(image: Tensor) -> Tensor:
        return ops.space_to_depth((image - 128) / _SPREAD, BLOCK)

    def pixels(inputs: list[Tensor], start: np.ndarray, stages: int) -> Tensor:
        return _SPREAD * ops.depth_to_space(_trunk(inputs, start, stages, recipe.width), BLOCK)

    secret, cover, stego = (_image(recipe, name) for name in ("secret", "cover", "stego"))
    prepared = _trunk([blocks(secret)], identity, recipe.prep_stages, recipe.width)
    features = keras.Input((None, None, slots), name="features")
    # At the start the stego is the cover and a faint copy of the secret with every other pixel negated.
    rows, columns, _ = np.indices((BLOCK, BLOCK, recipe.channels)).reshape(3, -1)
    chequered = identity * (-1.0) ** (rows + columns)
    joined = ops.concatenate([features, blocks(cover)], axis=-1)
    change = pixels([joined], np.vstack([chequered / 16, 0 * identity]), recipe.hiding_stages)
    revealed = 128 + pixels([blocks(stego)], 0 * identity, recipe.reveal_stages)
    return {
        "prep": keras.Model([secret], prepared, name="prep"),
        "hiding": keras.Model([features, cover], ops.clip(cover + change, 0, 255), name="hiding"),
        "reveal": keras.Model([stego], revealed, name="reveal"),
    }


class _Quantise(keras.Layer):
    """To the nearest of the levels -3.5 to 3.5, with the gradient passed straight through."""

    def call(self, values: Tensor) -> Tensor:
        values = ops.clip(values, 0.01 - LEVELS / 2, LEVELS / 2 - 0.01)
        return values + ops.stop_gradient(ops.floor(values) + 0.5 - values)


class _NearestWithRemainder(keras.Layer):
    """The value in 0..255 nearest to the cover that has the given remainder."""

    def call(self, cover: Tensor, remainder: Tensor) -> Tensor:
        exact = ops.stop_gradient(ops.round(remainder))
        stego = cover + _modulo(exact - cover + LEVELS / 2) - LEVELS / 2
        stego = stego + LEVELS * (ops.clip(-stego, 0, 1) - ops.clip(stego - 255, 0, 1))
        return stego + (remainder - ops.stop_gradient(remainder))


def _modulo(values: Tensor) -> Tensor:
    return values - LEVELS * ops.floor(values / LEVELS)


def _absent(dither: Tensor) -> Tensor:
    return ops.relu(-dither)


def _absent_in_block(dither: Tensor) -> Tensor:
    """Whether each block's last row and last column, and the two before them, lie outside the image."""
    channels = dither.shape[-1]
    probes = np.zeros((BLOCK, BLOCK, channels, 2 * (BLOCK - 1)))
    for offset in range(1, BLOCK):
        probes[offset, 0, 0, 2 * offset - 2] = probes[0, offset, 0, 2 * offset - 1] = 1
    return FixedFilter(probes.reshape(BLOCK * BLOCK * channels, -1))(ops.space_to_depth(_absent(dither), BLOCK))


def _level_networks(recipe: Recipe) -> dict[str, keras.Model]:
    spectrum = Spectrum(recipe.channels)
    slots, coarse, fine = spectrum.size, spectrum.coarse_slots, spectrum.fine_slots
    identity = np.eye(slots)
    centre = (LEVELS - 1) / 2

    secret, (dither,) = _image(recipe, "secret"), _dither(recipe)
    coefficients = FixedFilter(spectrum.analysis)(ops.space_to_depth(secret - 128, BLOCK))
    draft = _trunk([coefficients, _absent_in_block(dither)], identity[:, coarse], recipe.prep_stages, recipe.width)
    prep = keras.Model([secret, dither], [draft, coefficients], name="prep")

    # Rounding happens in two steps. The second sees what the first lost and spends the remaining samples on it,
    # which gives the strongest coefficients the precision of two samples.
    draft, coefficients = (keras.Input((None, None, size)) for size in (len(coarse), slots))
    cover, (dither,) = _image(recipe, "cover"), _dither(recipe)
    first = _Quantise()(draft)
    inputs = [draft - first, first, coefficients, _absent_in_block(dither)]
    second = _Quantise()(
        _trunk(inputs, _REFINEMENT_GAIN * np.eye(len(coarse), len(fine)), recipe.hiding_stages, recipe.width)
    )
    levels = FixedFilter(identity[np.concatenate([coarse, fine])])(ops.concatenate([first, second], axis=-1))
    stego = _NearestWithRemainder()(cover, ops.depth_to_space(levels, BLOCK) + centre + dither)
    hiding = keras.Model([[draft, coefficients], cover, dither], stego, name="hiding")

    stego, (dither,) = _image(recipe, "stego"), _dither(recipe)
    levels = ops.space_to_depth((_modulo(stego - dither) - centre) * (1 - _absent(dither)), BLOCK)
    start = np.zeros((slots, slots))
    start[coarse, coarse], start[fine, coarse[: len(fine)]] = 1, 1 / _REFINEMENT_GAIN
    coefficients = _trunk([levels, _absent_in_block(dither)], start, recipe.reveal_stages, recipe.width)
    secret = ops.depth_to_space(FixedFilter(spectrum.synthesis)(coefficients), BLOCK) + 128
    return {"prep": prep, "hiding": hiding, "reveal": keras.Model([stego, dither], secret, name="reveal")}
