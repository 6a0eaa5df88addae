"""The two stages' training steps. A batch holds each cover's channels followed by its stego's."""

import itertools
from collections.abc import Iterator

import keras
import numpy as np
from keras import ops

from glsnet_tf.fewshot.recipes import Recipe, possible_changes
from glsnet_tf.networks.detectors import build_detector
from glsnet_tf.networks.generators import build_generator
from glsnet_tf.networks.soap import Soap
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize

_SETTLING_PIXELS = 2**23
_SHARPNESS_PRIOR = 0.005


def _pair(batch: Tensor) -> list[Tensor]:
    return ops.split(ops.cast(batch, "float32"), 2, axis=-1)


def _likeliest_sharpness(log_odds: Tensor, made: Tensor) -> Tensor:
    """The factor on each image's log odds that best explains its changes, by Newton's method with a pull toward one.

    An embedder scales its costs anew for every cover, so the generator need only learn their shape.
    """

    def mean(values: Tensor) -> Tensor:
        return ops.mean(values, axis=(1, 2, 3, 4), keepdims=True)

    sharpness, observed = 1.0, ops.sum(made * log_odds, axis=3, keepdims=True)
    for _ in range(3):
        odds = ops.exp(ops.minimum(sharpness * log_odds, 30))
        weighted = log_odds * odds / (1 + ops.sum(odds, axis=3, keepdims=True))
        expected = ops.sum(weighted, axis=3, keepdims=True)
        slope = mean(expected - observed) + _SHARPNESS_PRIOR * (sharpness - 1)
        curvature = mean(ops.sum(weighted * log_odds, axis=3, keepdims=True) - ops.square(expected)) + _SHARPNESS_PRIOR
        sharpness = ops.clip(sharpness - slope / curvature, sharpness / 1.6, sharpness * 1.6)
    return sharpness


class GeneratorTrainer(Trainer):
    headline = ("loss",)

    def __init__(self, recipe: Recipe, seed: int) -> None:
        generator = build_generator(recipe)
        super().__init__({"generator": generator}, seed)
        self.recipe, self.generator = recipe, generator
        if recipe.regresses or recipe.generator != "res":
            self.step_optimizer = self.add_optimizer([generator], 2e-3, decay=True)
        else:
            self.step_optimizer = self.add_optimizer([generator], 2e-2, decay=True, kind=Soap)

    def train_step(self, batch: Tensor) -> Logs:
        cover, stego = _pair(batch)
        return minimize(self.step_optimizer, [self.generator], lambda: self._objective(cover, stego))

    def _objective(self, cover: Tensor, stego: Tensor) -> tuple[Tensor, Logs]:
        output, reach = self.generator(cover, training=True), self.recipe.reach
        if self.recipe.regresses:
            loss = ops.sqrt(ops.mean(ops.square(output - stego)) + 1e-12)  # The paper's ‖gs - s‖.
        else:
            log_odds = ops.reshape(output, (*cover.shape[:3], -1, self.recipe.channels))
            change = ops.clip(stego - cover, -reach, reach)[..., None, :]
            changes = ops.convert_to_tensor(possible_changes(reach), "float32")
            made = ops.cast(change == changes[:, None], "float32")
            log_odds = log_odds * ops.stop_gradient(_likeliest_sharpness(ops.stop_gradient(log_odds), made))
            loss = ops.mean(ops.softplus(ops.logsumexp(log_odds, axis=3)) - ops.sum(made * log_odds, axis=3))
        return loss, {"loss": loss}

    def exports(self) -> dict[str, keras.Model]:
        return {"generator": self.generator}


class DetectorTrainer(Trainer):
    # On crops, and on generated stegos if there is a generator: not the run's accuracy.
    headline = ("loss",)

    def __init__(self, recipe: Recipe, seed: int) -> None:
        detector = build_detector(recipe)
        super().__init__({"detector": detector}, seed)
        self.recipe, self.detector = recipe, detector
        if recipe.detector == "srnet":
            self.step_optimizer = self.add_optimizer([detector], 1e-3, decay=True, kind=keras.optimizers.Adamax)
        else:
            self.step_optimizer = self.add_optimizer([detector], 5e-3, decay=True, kind=Soap, global_clipnorm=1.0)

    def train_step(self, batch: Tensor) -> Logs:
        cover, stego = _pair(batch)
        share = ops.zeros(cover.shape[0])
        if self.recipe.bitmix:
            cover, stego, share = self.bitmix(cover, stego)
        labels = ops.concatenate([share, 1 - share])

        def objective() -> tuple[Tensor, Logs]:
            logits = self.detector(ops.concatenate([cover, stego]), training=True)[:, 0]
            loss = ops.mean(ops.softplus(logits) - labels * logits)
            right = ops.cast((logits > 0) == (labels > 0.5), "float32")
            return loss + sum(self.detector.losses), {"loss": loss, "training_crop_accuracy": ops.mean(right)}

        return minimize(self.step_optimizer, [self.detector], objective)

    def bitmix(self, cover: Tensor, stego: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Swap a random rectangle within each pair (Yu et al., 2020). Also returns the share of changes that moved."""
        count, size = cover.shape[:2]
        places = (ops.arange(size, dtype="float32") + 0.5) / size
        length = 0.5 * self.uniform(2, count, 1)
        start = (1 - length) * self.uniform(2, count, 1)
        inside = ops.cast(ops.logical_and(places >= start, places < start + length), "float32")
        moved = (stego - cover) * inside[0, :, :, None, None] * inside[1, :, None, :, None]
        changed = (ops.abs(ops.sign(change[..., : self.recipe.channels])) for change in (moved, stego - cover))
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
            self.detector(ops.concatenate(_pair(batch)), training=True)
            seen.append([ops.convert_to_numpy(variable) for variable in statistics])
        for variable, values in zip(statistics, zip(*seen, strict=True), strict=True):
            variable.assign(np.mean(values, axis=0))

    def exports(self) -> dict[str, keras.Model]:
        return {"detector": self.detector}
