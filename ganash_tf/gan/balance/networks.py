"""The encoder, and the critic that it is trained against.

The encoder takes windows (pixels, side, side, channels) in 0..255. Without looking at the centre, it gives the
likelihood p of the centre's value x. A change d whose weight has the factor √(p(x + d) / p(x)) is as likely to be made
as to be undone, so such changes keep the cover's own distribution. That is *balancing*.

p is a mixture of discretised logistics over the planes (G, R - G, B - G), each with a mean that is linear in the errors
of the planes before it, as in PixelCNN++ (Salimans et al., 2017).
"""

import keras
import numpy as np
from keras import layers, ops

from ganash_tf.gan.balance import changes
from ganash_tf.gan.recipes import Recipe
from pipelines.train.layers import HighPass, dtype_policy
from pipelines.train.trainer import Tensor

_COMPONENTS = 3
_MOST_BALANCE = 2.5  # A pixel that the model finds very unlikely must not be sure to change.
_LEAST_SPREAD = 0.3
_STEERING_WIDTH = 16
_STEERING_GAIN = 4  # The corrections learn last, when the rate has fallen.
_PLANES = {1: np.eye(1), 3: np.array([[0, 1, 0], [1, -1, -1], [0, 0, 1]])}  # (channels, planes)


def build_encoder(recipe: Recipe, dtype: str = "float32") -> keras.Model:
    """Windows to the mixture's parameters, the centre's errors against its means, and the critic's corrections."""
    side, channels = 2 * recipe.encoder_radius + 1, recipe.channels
    window = keras.Input((side, side, channels), name="window")
    inputs, centre, spread, level = _Surroundings()(window)
    hidden = ops.concatenate([inputs, ops.log(spread) - 1, level], axis=-1)
    for number in (1, 2, 3):
        layer = layers.Dense(recipe.encoder_width, "relu", name=f"hidden{number}", dtype=dtype_policy(dtype))(hidden)
        hidden = layer if number == 1 else hidden + layer
    hidden = ops.cast(hidden, "float32")

    def head(name: str, size: int, source: Tensor = hidden, **options: object) -> Tensor:
        return layers.Dense(size, kernel_initializer="zeros", name=name, **options)(source)

    # Each of these is (pixels, planes · components), plane by plane.
    size = channels * _COMPONENTS
    shift, log_scale, slopes, logits = ops.split(
        head("mixture", 2 * size + (channels * (channels - 1) // 2 + 1) * _COMPONENTS) / 4,
        [size, 2 * size, 2 * size + channels * (channels - 1) // 2 * _COMPONENTS],
        axis=-1,
    )
    spread, centre, linear = (_copied(part, _COMPONENTS) for part in (spread, centre, head("linear", channels, inputs)))
    log_scale += np.tile(np.linspace(-2, 0, _COMPONENTS, dtype=np.float32), channels)
    steering = layers.Dense(_STEERING_WIDTH, "tanh", name="steering_hidden")(ops.stop_gradient(hidden) / 4)
    outputs = {
        "errors": centre - spread * (shift + linear),
        "sharpness": ops.exp(-ops.clip(log_scale, -7, 4)) / spread,
        "logits": logits,
        "steering": _STEERING_GAIN * head("steering", 2, steering),
    }
    return keras.Model(window, outputs | ({"slopes": slopes} if channels > 1 else {}), name="encoder")


def log_likelihoods(outputs: dict[str, Tensor], steps: np.ndarray) -> Tensor:
    """ln p(x + d) for each d in `steps` (changes, channels), shaped (pixels, changes)."""
    count, channels = steps.shape
    errors, sharpness = (ops.split(outputs[name], channels, axis=-1) for name in ("errors", "sharpness"))
    slopes = iter(ops.split(outputs["slopes"], 3, axis=-1) if channels > 1 else ())
    # From here on, arrays are (pixels, components · changes).
    moves = np.tile((steps @ _PLANES[channels]).T, _COMPONENTS).astype(np.float32)
    errors = [_copied(error, count) + move for error, move in zip(errors, moves, strict=True)]
    chances = _copied(ops.softmax(outputs["logits"]), count)
    for plane, error in enumerate(errors):
        for earlier in errors[:plane]:
            error = error - _copied(next(slopes), count) * earlier
        # The lower tail, where the two sigmoids do not cancel.
        distance, scale = ops.abs(error), _copied(sharpness[plane], count)
        chances *= ops.sigmoid((0.5 - distance) * scale) - ops.sigmoid((-0.5 - distance) * scale)
    return ops.log(ops.matmul(chances, np.tile(np.eye(count, dtype=np.float32), (_COMPONENTS, 1))) + 1e-12)


def balances(outputs: dict[str, Tensor], channels: int) -> tuple[Tensor, Tensor]:
    """ln √(p(x + d) / p(x)) for each of `changes.steps`, (pixels, changes), and the critic's two corrections."""
    logs = log_likelihoods(outputs, changes.steps(channels))
    middle = 3**channels // 2
    return ops.minimum((logs - logs[:, middle : middle + 1]) / 2, _MOST_BALANCE), outputs["steering"]


def steered(balance: Tensor, steering: Tensor) -> tuple[Tensor, Tensor]:
    """The balance and the cost's factor (pixels, 1), after the critic's corrections. Zeros correct nothing."""
    factors = ops.exp(ops.tanh(steering))
    return balance * factors[:, :1], factors[:, 1:]


def finished_encoder(encoder: keras.Model, channels: int) -> keras.Model:
    """Windows to (pixels, changes + 1): each change's balance, and then the cost's factor."""
    window = keras.Input(encoder.inputs[0].shape[1:], name="window")
    return keras.Model(window, ops.concatenate(steered(*balances(encoder(window), channels)), axis=-1))


def build_critic(recipe: Recipe) -> keras.Model:
    """An image, with each pixel's chance of a change as a last channel, to one score that is higher for a stego."""
    view = keras.Input((None, None, recipe.channels + 1), name="image")
    image, chances = ops.split(view, [recipe.channels], axis=-1)
    residuals = HighPass(_curvatures(recipe.channels), "filters")(image)
    patterns = layers.Conv2D(16, 3, padding="same", name="patterns")(3 * ops.tanh(residuals / 3))
    place = 3 * ops.sqrt(layers.Cropping2D(2)(chances))
    features = ops.concatenate([ops.log(ops.square(residuals) + 0.2) / 2, ops.abs(patterns), place], axis=-1)
    features = layers.Conv2D(32, 1, activation="silu", name="mix")(layers.AveragePooling2D(2)(features))
    features = layers.Conv2D(32, 3, padding="same", activation="silu", name="hidden")(features)
    scores = layers.Conv2D(1, 1, kernel_initializer="zeros", name="output")(features)
    return keras.Model(view, 16 * ops.mean(scores, axis=(1, 2, 3)), name="critic")


class _Surroundings(keras.Layer):
    """What the encoder may see of a window, by plane, measured from the mean of the centre's four neighbours.

    It gives the other pixels divided by their spread, the centre, that spread, and the mean's brightness.
    """

    def call(self, window: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        side, channels = window.shape[2:]
        distances = np.hypot(*np.mgrid[:side, :side].reshape(2, -1) - side // 2)
        nearness = np.where(distances, np.exp(-distances), 0)

        def weighted(values: Tensor, weights: np.ndarray, mix: np.ndarray) -> Tensor:
            return ops.matmul(values, np.kron(weights[:, None] / weights.sum(), mix).astype(np.float32))

        same, planes = np.eye(channels, dtype=np.float32), _PLANES[channels].astype(np.float32)
        if channels > 1:
            window = ops.matmul(ops.reshape(window, (-1, channels)), planes)
        values = ops.reshape(window, (-1, side * side * channels))
        mean, to_all = weighted(values, distances == 1, same), np.tile(same, side * side)
        values -= ops.matmul(mean, to_all)
        others = values * np.repeat(distances > 0, channels).astype(np.float32)
        spread = weighted(ops.abs(others), nearness, same) + _LEAST_SPREAD
        return others * ops.matmul(1 / spread, to_all), weighted(values, distances == 0, same), spread, mean / 128

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        return (shape[0], shape[1] * shape[2] * shape[3]), *[(shape[0], shape[3])] * 3


def _curvatures(channels: int, count: int = 12) -> np.ndarray:
    """(5, 5, channels, count): the critic's first filters start as random mixes of the curvature of each plane."""
    curve = np.stack([np.convolve(taps, [-1, 2, -1]) for taps in np.eye(3)]) / 6**0.5
    mixes = np.random.default_rng(0).normal(size=(3, 3, count)) / 3
    return np.einsum("ay,bx,abk,ck->yxck", curve, curve, mixes, _PLANES[channels][:, np.arange(count) % channels])


def _copied(values: Tensor, times: int) -> Tensor:
    """Each column several times. LiteRT is quicker at a product than at repeating."""
    if times == 1:
        return values
    return ops.matmul(values, np.repeat(np.eye(values.shape[-1], dtype=np.float32), times, axis=1))
