"""Triplet training for default runs of format version 1, whose encoder chooses whole-number changes. They can resume.

Its decoder D reads one pixel at a time, so every change that a pixel could take can be decoded and scored, and the loss
needs no approximation of rounding. A joint change d gives each channel one change: there are J = 5³ in colour and 7 in
grey. For a pixel x with bits m of ±1, the encoder gives each a probability p(d), the product over the channels:

    cost(d)    = Σ_bits softplus(-m · D(x + d)) + a(t) · ‖d‖²
    commitment = -log Σ_d p(d) · exp(-cost(d))
    teaching   = -b(t) · Σ_d q(d) · log p(d),  where q = softmax(-4 · cost), held constant
    L_total    = mean(commitment + teaching) + spreading + c(t) · critic_weight · adversarial

`spreading` is given at its function, and `adversarial` is the paper's term (see `losses`). t is the training's progress
from 0 to 1: a rises from 0 to the distortion weight over t = 0.1 to 0.35, b falls from 0.5 to 0 by t = 2/3, and c rises
from 0 to 1 over t = 0.35 to 0.45.
"""

import itertools
from collections.abc import Iterable

import keras
import numpy as np
from keras import ops

from ganash_tf.gan import networks
from ganash_tf.gan.losses import TripletTrainer, bit_losses, wrong_share
from ganash_tf.gan.phases import Phases
from ganash_tf.gan.recipes import Recipe
from pipelines.train.trainer import Logs, Tensor, psnr, trim

# Scoring every change is the costly part, so only a band of each crop gets it.
_SCORED_ROWS = 3
# Factors on the cost inside a softmax. The larger, the more strongly the cheapest change is preferred.
_TEACHER_SHARPNESS = 4.0
_STEERING_SHARPNESS = 32.0
_SINKHORN_ROUNDS = 16


class ChoiceTrainer(TripletTrainer):
    prefers_xla = True

    def __init__(self, recipe: Recipe, seed: int) -> None:
        super().__init__(recipe, seed)
        self._changes = networks.changes(recipe)
        self._joint_changes = _combinations(self._changes, recipe.channels)

    def make_optimizer(self, trained: list[keras.Model], rate: float) -> keras.Optimizer:
        return self.add_optimizer(trained, rate, decay=True, beta_2=0.99, global_clipnorm=1.0)

    def training_message(self, cover: Tensor) -> Tensor:
        """Short messages leave most pixels alone, so about half the crops use only a share of theirs."""
        batch, height, width = cover.shape[:3]
        in_use = self.uniform(batch, height, width, 1) < 2 * self.uniform(batch, 1, 1, 1)
        return self.draw_message(cover) * ops.cast(in_use, "float32")

    def embed(self, cover: Tensor, message: Tensor) -> Tensor:
        change = networks.likeliest_change(self.encoder([cover, message]), self.recipe)
        return trim(cover, 1) + change * _in_use(message)

    def total_loss(self, cover: Tensor, message: Tensor) -> tuple[Tensor, Logs]:
        coding, logs = self._coding_loss(self._with_hard_cases(cover[:, : _SCORED_ROWS + 2]))
        adversarial = self.adversarial_loss(*self.score(trim(cover, 1), self._steerable_stego(cover, message)))
        # The critic joins last: it picks among equally cheap changes, which exist only once distortion is charged.
        steering = ops.clip(10 * self.progress - 3.5, 0, 1)
        loss = coding + spreading_loss(self.decoder, self.recipe) + steering * self.recipe.critic_weight * adversarial
        return loss, {"loss": loss, **logs}

    def _steerable_stego(self, cover: Tensor, message: Tensor) -> Tensor:
        """The real stego, with a gradient that only moves the encoder between changes that are about equally good.

        Its value has the likeliest change. Its gradient is that of `Σ_d d · softmax(log p - 32 · cost)`. Without the
        cost in there, the encoder learns to fool the critic by making changes that decode wrongly.
        """
        logits = self.encoder([cover, message])
        costs = ops.stop_gradient(self._costs(trim(cover, 1), trim(message, 1)))
        chances = ops.softmax(self._joint_log_chances(logits) - _STEERING_SHARPNESS * costs)
        hard = networks.likeliest_change(logits, self.recipe)
        mean = ops.reshape(ops.matmul(chances, self._joint_changes), hard.shape)
        return trim(cover, 1) + (mean + ops.stop_gradient(hard - mean)) * _in_use(message)

    def _with_hard_cases(self, cover: Tensor) -> Tensor:
        """Turn half the crops into noise that is often at or next to saturation, and some of those flat."""
        batch = cover.shape[0]
        edge = ops.floor(self.uniform(*cover.shape) ** 2 * 3)
        saturated = ops.where(self.uniform(*cover.shape) < 0.5, edge, 255 - edge)
        hard = ops.where(self.uniform(*cover.shape) < 0.75, saturated, ops.floor(256 * self.uniform(*cover.shape)))
        hard = ops.where(self.uniform(batch, 1, 1, 1) < 0.25, hard[:, :1, :1], hard)
        return ops.where(self.uniform(batch, 1, 1, 1) < 0.5, hard, cover)

    def _joint_log_chances(self, logits: Tensor) -> Tensor:
        """log p(d), shaped (pixels, J) in the order of `itertools.product`."""
        per_channel = ops.log_softmax(ops.reshape(logits, (-1, len(self._changes), self.recipe.channels)), axis=1)
        joint = per_channel[:, :, 0]
        for channel in range(1, self.recipe.channels):
            joint = ops.reshape(joint[:, :, None] + per_channel[:, None, :, channel], (joint.shape[0], -1))
        return joint

    def _results(self, cover: Tensor) -> Tensor:
        """Every value that each pixel could take, shaped (pixels, J, channels)."""
        return ops.reshape(cover, (-1, 1, self.recipe.channels)) + self._joint_changes

    def _costs(self, cover: Tensor, message: Tensor) -> Tensor:
        """cost(d), shaped (pixels, J)."""
        logits = self.decoder(self._results(cover)[None])[0]
        decoding = ops.sum(bit_losses(logits, ops.reshape(message, (-1, 1, self.recipe.depth))), axis=-1)
        # Charged from the start, distortion makes "change nothing" the best code.
        charge = self.recipe.distortion_weight * ops.clip(4 * self.progress - 0.4, 0, 1)
        return decoding + charge * ops.sum(ops.square(self._joint_changes), axis=1)

    def _coding_loss(self, cover: Tensor) -> tuple[Tensor, Logs]:
        message = self.draw_message(cover)
        logits = self.encoder([cover, message])
        cover, message = trim(cover, 1), trim(message, 1)
        log_chances, costs = self._joint_log_chances(logits), self._costs(cover, message)

        # Commitment is least when p is 1 on a cheapest change, but alone it sticks with the first change that decodes.
        # Teaching spreads p over all cheap changes, so that the better ones are found.
        commitment = -ops.logsumexp(log_chances - costs, axis=-1)
        teacher = ops.softmax(ops.sum(networks.forbidding(self._results(cover)), axis=-1) - _TEACHER_SHARPNESS * costs)
        teaching = -ops.sum(ops.stop_gradient(teacher) * log_chances, axis=-1) * ops.relu(0.5 - 0.75 * self.progress)

        change = networks.likeliest_change(logits, self.recipe)
        wrong_bits = wrong_share(self.decoder(cover + change), message)
        return ops.mean(commitment + teaching), {"psnr": psnr(ops.mean(ops.square(change))), "wrong_bits": wrong_bits}


def phase_colours(recipe: Recipe) -> np.ndarray:
    """A batch of one image of one column, with a pixel of each phase."""
    return Phases(recipe.channels, recipe.depth).colours[None, :, None].astype(np.float32)


def spreading_loss(decoder: keras.Model, recipe: Recipe) -> Tensor:
    """Pushes the decoder to give each phase its own symbol. Without it, some symbol may never be produced.

    l (phases, symbols) is the decoder's loss for each symbol at each of the 2**depth phases. Sinkhorn's iteration
    scales exp(-2l) until every row and column sums to one, giving a soft one-to-one matching T. The loss is the
    mean over phases of `Σ_symbols T · l`, with T held constant.
    """
    losses = ops.sum(bit_losses(decoder(phase_colours(recipe))[0], _combinations((-1, 1), recipe.depth)), axis=-1)
    target = -2 * ops.stop_gradient(losses)
    for _ in range(_SINKHORN_ROUNDS):
        target = ops.log_softmax(ops.log_softmax(target, axis=0), axis=1)
    return ops.mean(ops.sum(ops.exp(target) * losses, axis=1))


def _combinations(values: Iterable[float], length: int) -> Tensor:
    return ops.convert_to_tensor(np.array(list(itertools.product(values, repeat=length)), np.float32))


def _in_use(message: Tensor) -> Tensor:
    """1 where a pixel carries bits and 0 elsewhere, shaped (batch, height - 2, width - 2, 1)."""
    return ops.abs(trim(message, 1)[..., :1])
