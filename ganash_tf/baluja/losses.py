"""Baluja-Net's training steps.

The cover C, secret S, stego C' = hiding(prep(S), C) and revealed secret S' are all shaped (batch, height, width,
channels), in 0..255. With each crop's mean squared errors e_C = mean((C' - C)²) and e_S = mean((S' - S)²):

    paper, plain:  S' = reveal(C' + noise), noise ~ N(0, 1)    L = mean(e_C + β · e_S) / 255²
    default:       S' = reveal(C'), C' being whole numbers     L = mean(√(e_C + β · e_S)), with e_C held constant
"""

import keras
from keras import ops

from ganash_tf.baluja import networks
from ganash_tf.baluja.recipes import ABSENT, BLOCK, LEVELS, Recipe
from pipelines.train.soap import Soap
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize, psnr


class BalujaTrainer(Trainer):
    """Trains the `paper` preset. Each crop of a batch is a cover, with the crop before it as its secret."""

    headline = ("cover_psnr", "secret_psnr")

    def __init__(self, recipe: Recipe, seed: int) -> None:
        super().__init__(networks.build_networks(recipe), seed)
        self.recipe = recipe
        self.all_networks = list(self.networks.values())
        self.joint_optimizer = self.make_optimizer()

    def make_optimizer(self) -> keras.Optimizer:
        return self.add_optimizer(self.all_networks, self.recipe.rate, decay=False, beta_1=0.5)

    def train_step(self, batch: Tensor) -> Logs:
        cover = ops.cast(batch, "float32")
        return minimize(self.joint_optimizer, self.all_networks, lambda: self.objective(cover, ops.roll(cover, 1, 0)))

    def objective(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Logs]:
        stego = self.hide(cover, secret)
        # Noise of one level stands in for 8-bit rounding, and keeps the secret out of the lowest bit.
        revealed = self.networks["reveal"]([stego + self.normal(*stego.shape)])
        cover_error, secret_error = _errors(stego, cover), _errors(revealed, secret)
        loss = ops.mean(cover_error + self.recipe.beta * secret_error) / 255**2
        return loss, {"loss": loss, **_quality(cover_error, secret_error)}

    def hide(self, cover: Tensor, secret: Tensor, *dither: Tensor) -> Tensor:
        return self.networks["hiding"]([self.networks["prep"]([secret, *dither]), cover, *dither])

    def draw_dither(self, cover: Tensor) -> list[Tensor]:
        return []

    def assess(self, crops: Tensor) -> dict[str, float]:
        cover = ops.cast(crops, "float32")
        secret, dither = ops.roll(cover, 1, 0), self.draw_dither(cover)
        stego = networks.to_8_bits(self.hide(cover, secret, *dither))
        revealed = networks.to_8_bits(self.networks["reveal"]([stego, *dither]))
        quality = _quality(_errors(stego, cover), _errors(revealed, secret))
        return {name: float(ops.convert_to_numpy(value)) for name, value in quality.items()}

    def exports(self) -> dict[str, keras.Model]:
        return {
            "hide": networks.whole_hider(self.networks, self.recipe),
            "reveal": networks.whole_revealer(self.networks, self.recipe),
        }


class PlainTrainer(BalujaTrainer):
    """Trains the `plain` preset: the paper's loss, under an optimiser made for weak signals in strong pictures."""

    steps_per_call = 8

    def make_optimizer(self) -> keras.Optimizer:
        return self.add_optimizer(self.all_networks, self.recipe.rate, decay=True, kind=Soap)


class LevelTrainer(BalujaTrainer):
    """Trains the default preset. Rounding is real, and its gradient is passed straight through."""

    prefers_xla = True

    def make_optimizer(self) -> keras.Optimizer:
        return self.add_optimizer(self.all_networks, self.recipe.rate, decay=True, beta_2=0.99, global_clipnorm=1.0)

    def draw_dither(self, cover: Tensor) -> list[Tensor]:
        return [ops.floor(LEVELS * self.uniform(*cover.shape))]

    def objective(self, cover: Tensor, secret: Tensor) -> tuple[Tensor, Logs]:
        secret, present = self._cut_short(self._varied(secret))
        dither = ops.where(present, self.draw_dither(cover)[0], float(ABSENT))
        stego = self.hide(cover, secret, dither)
        revealed = ops.where(present, self.networks["reveal"]([stego, dither]), secret)
        # The dither fixes the cover's error whatever the levels are, so its gradient is only noise.
        cover_error, secret_error = ops.stop_gradient(_errors(stego, cover)), _errors(revealed, secret)
        # Without the root, a few very busy crops would dominate the gradient.
        loss = ops.mean(ops.sqrt(cover_error + self.recipe.beta * secret_error))
        return loss, {"loss": loss, **_quality(cover_error, secret_error)}

    def _varied(self, secret: Tensor) -> Tensor:
        """Invert, recolour or harden some secrets, since real ones are often documents and drawings."""
        each = (secret.shape[0], 1, 1, 1)
        secret = ops.where(self.uniform(*each) < 0.25, 255 - secret, secret)
        secret = ops.where(self.uniform(*each) < 0.25, ops.roll(secret, 1, -1), secret)
        contrast = ops.round(ops.clip(128 + 6 * (secret - ops.mean(secret, axis=(1, 2, 3), keepdims=True)), 0, 255))
        return ops.where(self.uniform(*each) < 0.04, contrast, secret)

    def _cut_short(self, secret: Tensor) -> tuple[Tensor, Tensor]:
        """Imitate images whose sides are no multiple of a block: replace up to 3 last rows and columns with the edge.

        `hide` pads such images in the same way. Also returns which pixels are real, shaped (1, size, size, 1).
        """
        size = secret.shape[1]
        inside = []
        for axis in (1, 2):
            last = size - 1 - ops.cast(ops.relu(ops.floor(2 * BLOCK * self.uniform()) - BLOCK), "int32")
            secret = ops.take(secret, ops.minimum(ops.arange(size), last), axis=axis)
            inside.append(ops.arange(size) <= last)
        return secret, ops.logical_and(inside[0][:, None], inside[1])[None, :, :, None]


def _errors(first: Tensor, second: Tensor) -> Tensor:
    return ops.mean(ops.square(first - second), axis=(1, 2, 3))


def _quality(cover_error: Tensor, secret_error: Tensor) -> Logs:
    return {"cover_psnr": psnr(ops.mean(cover_error)), "secret_psnr": psnr(ops.mean(secret_error))}
