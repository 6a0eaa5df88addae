"""The training steps of the generator's network and of the detector's."""

import itertools
from collections.abc import Iterator

import keras
import numpy as np
from keras import ops

from glsnet_tf.fewshot.generating import LOG_ODDS_OFFSET, LOG_ODDS_SCALE
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.imitation.steps import Steps, tilt_terms
from glsnet_tf.networks.detectors import build_detector
from glsnet_tf.networks.generators import build_corrector, build_regressor
from pipelines.train import backend
from pipelines.train.soap import Soap
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize

_SETTLING_PIXELS = 2**23


def _pair(batch: Tensor) -> list[Tensor]:
    """A batch holds each cover's planes followed by its stego's."""
    return ops.split(ops.cast(batch, "float32"), 2, axis=-1)


class _GeneratorTrainer(Trainer):
    headline = ("loss",)

    def __init__(self, generator: keras.Model, seed: int, rate: float, *, soap: bool = False) -> None:
        super().__init__({"generator": generator}, seed)
        self.generator = generator
        kind = Soap if soap else keras.optimizers.Adam
        self.step_optimizer = self.add_optimizer([generator], rate, decay=True, kind=kind)

    def batch_loss(self, batch: Tensor) -> Tensor:
        raise NotImplementedError

    def train_step(self, batch: Tensor) -> Logs:
        return minimize(self.step_optimizer, [self.generator], lambda: (loss := self.batch_loss(batch), {"loss": loss}))

    def exports(self) -> dict[str, keras.Model]:
        return {"generator": self.generator}


class RegressorTrainer(_GeneratorTrainer):
    """The paper's loss: ‖generated - real stego‖, as a root mean square."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        # At the others' rate, RES's last tanh saturates, and it adds one number to every pixel.
        rate = 2e-4 if recipe.generator == "res" else 2e-3
        super().__init__(build_regressor(recipe.generator, recipe.channels, recipe.reach), seed, rate)

    def batch_loss(self, batch: Tensor) -> Tensor:
        cover, stego = _pair(batch)
        return ops.sqrt(ops.mean(ops.square(self.generator(cover, training=True) - stego)) + 1e-12)


class CorrectorTrainer(_GeneratorTrainer):
    """The negative log likelihood of the real changes, for a network that corrects the fitted tables.

    With the tables' log odds η and step chances T, and the network's outputs (a, b, c) for a sample:

        P(change) = sigmoid(η + a + shift),    P(step k | change) ∝ T[class, k]·exp(b·k + c·|k|).

    Each crop gets the shift that fits it best, as a tool adapts to each cover's payload.
    """

    def __init__(self, recipe: Recipe, steps: Steps, seed: int) -> None:
        generator = build_corrector(recipe.generator, recipe.channels, jpeg=bool(recipe.qualities))
        soap = recipe.generator == "res"
        super().__init__(generator, seed, 2e-2 if soap else 2e-3, soap=soap)
        self._channels, self._steps = recipe.channels, steps

    def batch_loss(self, batch: Tensor) -> Tensor:
        """The planes are those of `generating.training_planes`."""
        ends = [batch.shape[-1] - count * self._channels for count in (3, 2, 1)]
        view, stored_odds, classes, taken = ops.split(ops.cast(batch, "float32"), ends, axis=-1)
        added, lean, stretch = ops.split(self.generator(view, training=True), 3, axis=-1)
        changed = ops.minimum(taken, 1)
        log_odds = stored_odds / LOG_ODDS_SCALE - LOG_ODDS_OFFSET + added
        log_odds += ops.stop_gradient(_likeliest_shift(ops.stop_gradient(log_odds), changed))

        table = ops.convert_to_tensor(np.log(np.array(self._steps.table, np.float32) + 1e-6))
        by_lean, by_stretch = map(ops.convert_to_tensor, tilt_terms(self._steps.reach).T.copy())
        step_odds = ops.take(table, ops.cast(classes, "int32"), axis=0)
        step_odds += lean[..., None] * by_lean + stretch[..., None] * by_stretch
        made = ops.cast(taken[..., None] == ops.arange(1, table.shape[1] + 1, dtype="float32"), "float32")
        of_steps = ops.sum(made * ops.log_softmax(step_odds), axis=-1)
        return ops.mean(ops.softplus(log_odds) - changed * log_odds - of_steps)


def _likeliest_shift(log_odds: Tensor, changed: Tensor) -> Tensor:
    """Three bounded steps of Newton's method, for each crop."""
    shift, axes = 0.0, (1, 2, 3)
    for _ in range(3):
        chances = ops.sigmoid(log_odds + shift)
        curvature = ops.sum(chances * (1 - chances), axis=axes, keepdims=True) + 1
        shift += ops.clip(ops.sum(changed - chances, axis=axes, keepdims=True) / curvature, -1, 1)
    return shift


class DetectorTrainer(Trainer):
    """Cross-entropy on crops of pairs: the mean of ln(1 + exp(logit)) - label·logit, with label 1 for a stego."""

    # On crops, and on generated stegos if there is a generator: not the run's accuracy.
    headline = ("loss",)

    def __init__(self, recipe: Recipe, seed: int, *, from_start: bool = False) -> None:
        """`from_start` says that trained weights will be loaded, which a lower rate keeps more of."""
        assert recipe.design
        dtype = "bfloat16" if backend.has_fast_bfloat16() else "float32"
        detector = build_detector(recipe.design, recipe.network_planes, dtype)
        super().__init__({"detector": detector}, seed)
        self.recipe, self.detector = recipe, detector
        if recipe.design == "srnet":
            self.step_optimizer = self.add_optimizer([detector], 1e-3, decay=True, kind=keras.optimizers.Adamax)
        else:
            self.steps_per_call = 8
            rate = 1e-3 if from_start else 3e-3
            self.step_optimizer = self.add_optimizer([detector], rate, decay=True, kind=Soap, global_clipnorm=1.0)

    def train_step(self, batch: Tensor) -> Logs:
        cover, stego = _pair(batch)
        share = ops.zeros(cover.shape[0])
        if self.recipe.bitmix:
            cover, stego, share = self.bitmix(cover, stego)
        labels = ops.concatenate([share, 1 - share])

        def objective() -> tuple[Tensor, Logs]:
            logits = self._logits(cover, stego)
            loss = ops.mean(ops.softplus(logits) - labels * logits)
            right = ops.cast((logits > 0) == (labels > 0.5), "float32")
            return loss + sum(self.detector.losses), {"loss": loss, "training_crop_accuracy": ops.mean(right)}

        return minimize(self.step_optimizer, [self.detector], objective)

    def _logits(self, cover: Tensor, stego: Tensor) -> Tensor:
        return self.detector(ops.concatenate([cover, stego])[..., : self.recipe.network_planes], training=True)[:, 0]

    def bitmix(self, cover: Tensor, stego: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Swap a random rectangle within each pair (Yu et al., 2020). Also returns the share of changes that moved."""
        count, size = cover.shape[:2]
        grid = 8 if self.recipe.qualities else 1  # A JPEG's blocks move whole.
        places = (ops.floor(ops.arange(size, dtype="float32") / grid) + 0.5) * grid / size
        length = 0.5 * self.uniform(2, count, 1)
        start = (1 - length) * self.uniform(2, count, 1)
        inside = ops.cast(ops.logical_and(places >= start, places < start + length), "float32")
        moved = (stego - cover) * inside[0, :, :, None, None] * inside[1, :, None, :, None]
        changed = (ops.abs(ops.sign(change[..., :-1])) for change in (moved, stego - cover))
        counts = [ops.sum(samples, axis=(1, 2, 3)) for samples in changed]
        return cover + moved, stego - moved, counts[0] / ops.maximum(counts[1], 1)

    def settle(self, batches: Iterator[Tensor]) -> None:
        """Average batch norm's statistics over many batches. Its own memory is too short for a steady threshold."""
        statistics = self.detector.non_trainable_variables
        if not statistics:
            return
        seen = []
        for batch in itertools.islice(
            batches, max(_SETTLING_PIXELS // (2 * self.recipe.batch_size * self.recipe.crop**2), 2)
        ):
            self._logits(*_pair(batch))
            seen.append([ops.convert_to_numpy(variable) for variable in statistics])
        for variable, values in zip(statistics, zip(*seen, strict=True), strict=True):
            variable.assign(np.mean(values, axis=0))

    def exports(self) -> dict[str, keras.Model]:
        """In float32, whatever it was trained in."""
        assert self.recipe.design
        exported = build_detector(self.recipe.design, self.recipe.network_planes)
        exported.set_weights(self.detector.get_weights())
        return {"detector": exported}
