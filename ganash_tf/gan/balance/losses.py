"""Triplet training of the default preset: a step for the decoder, one for the encoder, and one for the critic.

With a cover C, the encoder's chances π for each pixel's change, a stego S drawn from them, and the critic K:

    L_critic  = mean(softplus(K(C) - K(S)))                                                  moves K
    L_decoder = max(spreading - 0.02, 0)                                                     moves the decoder
    L_total   = mean(-ln p(x)) + c(t) · critic_weight · mean((K(S) - K(C))²) + KL(π ‖ π₀)    moves the encoder

The first term of L_total is balancing (see `networks`). The others move only the critic's corrections, and π₀ is π
without them. c rises from 0 to 1 while the progress t goes from 0.3 to 0.4. `spreading` gives each phase its own
symbol, so a decoder that does this already never moves. A critic weight of zero leaves out the critic's step too.
"""

import functools
import math

import keras
import numpy as np
from keras import ops

from ganash_tf.gan.balance import changes, networks
from ganash_tf.gan.balance.crops import LEVELS_PER_NAT
from ganash_tf.gan.discrete_losses import phase_colours, spreading_loss
from ganash_tf.gan.networks import build_decoder
from ganash_tf.gan.recipes import Recipe
from pipelines.measure import metrics
from pipelines.train import backend
from pipelines.train.soap import Soap
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize, trim

_SETTLED_SPREADING = 0.02
_ASSESSED_CROPS = 256


class BalanceTrainer(Trainer):
    headline = ("sample_bits",)
    steps_per_call = 8

    def __init__(self, recipe: Recipe, seed: int) -> None:
        encoder = networks.build_encoder(recipe, "bfloat16" if backend.has_fast_bfloat16() else "float32")
        decoder, critic = build_decoder(recipe), networks.build_critic(recipe)
        super().__init__({"encoder": encoder, "decoder": decoder, "critic": critic}, seed)
        self.recipe, self.encoder, self.decoder, self.critic = recipe, encoder, decoder, critic
        soap = functools.partial(self.add_optimizer, decay=True, kind=Soap, global_clipnorm=1.0)
        self.critic_optimizer = soap([critic], recipe.critic_rate)
        self.decoder_optimizer = self.add_optimizer([decoder], recipe.decoder_rate, decay=False)
        self.total_optimizer = soap([encoder], recipe.total_rate)

    def train_step(self, batch: Tensor) -> Logs:
        crops = ops.cast(batch, "float32")
        logs = minimize(self.decoder_optimizer, [self.decoder], self.decoder_loss)
        logs |= minimize(self.total_optimizer, [self.encoder], lambda: self.total_loss(crops))
        if self.recipe.critic_weight:
            stego = ops.stop_gradient(logs.pop("stego"))  # Drawing another would double the step's time.
            logs |= minimize(self.critic_optimizer, [self.critic], lambda: self.critic_loss(crops, stego))
        return logs

    def critic_loss(self, crops: Tensor, stego: Tensor) -> tuple[Tensor, Logs]:
        loss = ops.mean(ops.softplus(-self.lead(crops, stego)))
        return loss, {"critic_loss": loss}

    def decoder_loss(self) -> tuple[Tensor, Logs]:
        loss = spreading_loss(self.decoder, self.recipe)
        return ops.relu(loss - _SETTLED_SPREADING), {"decoder_loss": loss}

    def total_loss(self, crops: Tensor) -> tuple[Tensor, Logs]:
        """The logs also hold the stego, if the critic needs one."""
        outputs = self.encoder(self._windows(crops[..., :-1], self._places()))
        surprise = -ops.mean(networks.log_likelihoods(outputs, np.zeros((1, self.recipe.channels))))
        logs = {"sample_bits": surprise / (self.recipe.channels * math.log(2))}
        # The zero gives the corrections a gradient when there is no critic.
        loss = surprise + 0 * ops.mean(outputs["steering"])
        if self.recipe.critic_weight:
            # A critic that met only balanced stegos would never get going, so the first ones are not balanced.
            logs["stego"], divergence = self.embed(crops, ops.clip(5 * self.progress - 0.5, 0, 1))
            weight = self.recipe.critic_weight * ops.clip(10 * self.progress - 3, 0, 1)
            loss += weight * ops.mean(ops.square(self.lead(crops, logs["stego"]))) + divergence
        return loss, {"loss": loss, **logs}

    def lead(self, crops: Tensor, stego: Tensor) -> Tensor:
        """K(S) - K(C), shaped (batch,)."""
        return self.score(crops, stego) - self.score(crops, crops[..., :-1])

    def score(self, crops: Tensor, pixels: Tensor) -> Tensor:
        """The critic's score for each of these covers or stegos, shaped (batch,)."""
        chances = ops.sigmoid(-crops[..., -1:] / LEVELS_PER_NAT)
        return self.critic(trim(ops.concatenate([pixels, chances], axis=-1), self.recipe.encoder_radius - 2))

    def embed(self, crops: Tensor, balancing: Tensor) -> tuple[Tensor, Tensor]:
        """A stego drawn lattice by lattice, as `encode` writes one, and the mean KL(π ‖ π₀). Borders stay."""
        batch, side, channels = crops.shape[0], self.recipe.crop, self.recipe.channels
        stego, divergence = crops[..., :-1], 0.0
        for top, left in changes.LATTICES:
            places = self._places()[top::2, left::2]
            outputs = self.encoder(self._windows(ops.stop_gradient(stego), places))
            balance, steering = networks.balances(outputs, channels)
            balance = balancing * ops.stop_gradient(balance)
            reluctance = ops.take(ops.reshape(crops[..., -1], (batch, -1)), places.ravel(), axis=1) / LEVELS_PER_NAT
            energy = ops.reshape(reluctance, (-1, 1)) * changes.sizes(channels)
            plain = ops.log_softmax(balance - energy)
            balance, factor = networks.steered(balance, steering)
            chosen = _with_entropy_of(plain, balance, energy * factor)
            divergence += ops.mean(ops.sum(ops.exp(chosen) * (chosen - plain), axis=-1)) / len(changes.LATTICES)
            moves = ops.matmul(self.draw(chosen), changes.steps(channels).astype(np.float32))
            # Every other pixel takes a row of zeros, which is put last.
            moves = ops.pad(ops.reshape(moves, (batch, -1, channels)), ((0, 0), (0, 1), (0, 0)))
            sources = np.full(side * side, places.size)
            sources[places.ravel()] = range(places.size)
            stego += ops.reshape(ops.take(moves, sources, axis=1), stego.shape)
        return stego, divergence

    def draw(self, log_chances: Tensor) -> Tensor:
        """One-hot draws with ReinMax's gradient (Liu et al., 2023). Unlike the plain one, it sees a change's square."""
        noisy = log_chances - ops.log(-ops.log(ops.maximum(self.uniform(*log_chances.shape), 1e-9)))
        drawn, chances = ops.one_hot(ops.argmax(noisy, axis=-1), log_chances.shape[-1]), ops.exp(log_chances)
        halfway = ops.softmax(ops.stop_gradient(ops.log((drawn + chances) / 2 + 1e-20) - log_chances) + log_chances)
        slope = 2 * halfway - chances / 2
        return drawn + slope - ops.stop_gradient(slope)

    def assess(self, crops: Tensor) -> dict[str, float]:
        crops = ops.cast(crops[:_ASSESSED_CROPS], "float32")
        logs = self.total_loss(crops)[1]
        scores = {
            "sample_bits": float(ops.convert_to_numpy(logs["sample_bits"])),
            "wrong_bits": self._unreadable_share(),
        }
        if self.recipe.critic_weight:
            pair = crops[..., :-1], logs["stego"]
            scores["critic_auc"] = metrics.auc(*(ops.convert_to_numpy(self.score(crops, pixels)) for pixels in pair))
        return scores

    def exports(self) -> dict[str, keras.Model]:
        encoder = networks.build_encoder(self.recipe)
        encoder.set_weights(self.encoder.get_weights())
        return {"encoder": networks.finished_encoder(encoder, self.recipe.channels), "decoder": self.decoder}

    def _unreadable_share(self) -> float:
        """The share of bits that would be read wrongly if each symbol were given its best phase."""
        read = ops.convert_to_numpy(self.decoder(phase_colours(self.recipe)))[0] > 0
        wanted = np.arange(len(read))[:, None] >> np.arange(self.recipe.depth) & 1
        return float((read != wanted).mean(axis=2).min(axis=0).mean())

    def _places(self) -> np.ndarray:
        """(rows, columns): the flat indices of a crop's pixels that have a whole window."""
        side, radius = self.recipe.crop, self.recipe.encoder_radius
        return np.arange(side * side).reshape(side, side)[radius:-radius, radius:-radius]

    def _windows(self, pixels: Tensor, places: np.ndarray) -> Tensor:
        radius, channels = self.recipe.encoder_radius, self.recipe.channels
        reach = np.arange(-radius, radius + 1)
        cells = places.reshape(-1, 1, 1) + self.recipe.crop * reach[:, None] + reach
        # With the batch last, each index fetches a long run.
        by_cell = ops.transpose(ops.reshape(pixels, (pixels.shape[0], -1, channels)), (1, 2, 0))
        found = ops.reshape(ops.take(by_cell, cells.ravel(), axis=0), (len(cells), -1, pixels.shape[0]))
        return ops.reshape(ops.transpose(found, (2, 0, 1)), (-1, len(reach), len(reach), channels))


def _with_entropy_of(target: Tensor, balance: Tensor, energy: Tensor) -> Tensor:
    """log_softmax(balance - s · energy), with the s that gives the entropy of the log chances `target`.

    Otherwise the encoder would fool the critic by carrying less. Newton's method finds ln s.
    """

    def entropy(logs: Tensor) -> Tensor:
        return -ops.sum(ops.exp(logs) * logs)

    logs = ops.log_softmax(balance - energy)
    for _ in range(2):
        chances = ops.exp(logs)
        fall = -ops.sum(chances * (energy - ops.sum(chances * energy, axis=-1, keepdims=True)) * logs)
        energy *= ops.exp(ops.clip((entropy(logs) - entropy(target)) / ops.stop_gradient(ops.abs(fall) + 1e-3), -1, 1))
        logs = ops.log_softmax(balance - energy)
    return logs
