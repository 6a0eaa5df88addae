"""The paper's triplet training (Algorithm 1): a step for the critic, one for the decoder, then one on the total loss.

Two things cannot learn as printed and are mended: the decoder's cross-entropy is taken against the message, and the
critic is rewarded for telling cover from stego, so the total loss moves only the encoder and the decoder.
"""

import keras
from keras import ops

from ganash_tf.gan import networks
from ganash_tf.gan.recipes import Recipe
from pipelines.measure import metrics
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize, psnr, trim


def bit_losses(logits: Tensor, message: Tensor) -> Tensor:
    """Cross-entropy of each bit, for a message of -1 and 1."""
    return ops.softplus(-message * logits)


def wrong_share(logits: Tensor, message: Tensor) -> Tensor:
    return ops.mean(ops.cast(logits * message <= 0, "float32"))


class TripletTrainer(Trainer):
    """Trains the `paper` preset. The other presets override its losses."""

    headline = ("psnr", "wrong_bits")

    def __init__(self, recipe: Recipe, seed: int) -> None:
        encoder, decoder = networks.build_encoder(recipe), networks.build_decoder(recipe)
        critic = networks.build_critic(recipe)
        super().__init__({"encoder": encoder, "decoder": decoder, "critic": critic}, seed)
        self.recipe, self.encoder, self.decoder, self.critic = recipe, encoder, decoder, critic
        self.finished_encoder = networks.finished_encoder(encoder, recipe)
        self.critic_optimizer = self.make_optimizer([critic], recipe.critic_rate)
        self.decoder_optimizer = self.make_optimizer([decoder], recipe.decoder_rate)
        self.total_optimizer = self.make_optimizer([encoder, decoder], recipe.total_rate)

    def make_optimizer(self, trained: list[keras.Model], rate: float) -> keras.Optimizer:
        return self.add_optimizer(trained, rate, decay=False, clipvalue=0.1)

    def train_step(self, batch: Tensor) -> Logs:
        cover = ops.cast(batch, "float32")
        message = self.training_message(cover)
        stego = ops.stop_gradient(self.embed(cover, message))
        logs = self.critic_step(trim(cover, self.recipe.encoder_radius), stego)
        if self.recipe.decoder_rate:
            minimize(self.decoder_optimizer, [self.decoder], lambda: self.decoder_loss(stego, message))
        total = minimize(self.total_optimizer, [self.encoder, self.decoder], lambda: self.total_loss(cover, message))
        return {**total, **logs}

    def draw_message(self, cover: Tensor) -> Tensor:
        return ops.where(self.uniform(*cover.shape[:3], self.recipe.depth) < 0.5, -1.0, 1.0)

    def training_message(self, cover: Tensor) -> Tensor:
        return self.draw_message(cover)

    def embed(self, cover: Tensor, message: Tensor) -> Tensor:
        return self.encoder([cover, message], training=True)

    def score(self, cover: Tensor, stego: Tensor) -> tuple[Tensor, Tensor]:
        # One batch, or batch norm would hand each class its own statistics.
        cover_scores, stego_scores = ops.split(self.critic(ops.concatenate([cover, stego]), training=True), 2)
        return cover_scores, stego_scores

    def critic_step(self, cover: Tensor, stego: Tensor) -> Logs:
        def objective() -> tuple[Tensor, Logs]:
            loss = self.critic_loss(*self.score(cover, stego))
            return loss, {"critic_loss": loss}

        return minimize(self.critic_optimizer, [self.critic], objective)

    def critic_loss(self, cover_scores: Tensor, stego_scores: Tensor) -> Tensor:
        return ops.mean(ops.softplus(cover_scores) + ops.softplus(-stego_scores)) / 2

    def adversarial_loss(self, cover_scores: Tensor, stego_scores: Tensor) -> Tensor:
        return ops.mean(ops.square(ops.sigmoid(stego_scores) - ops.sigmoid(cover_scores)))

    def carried(self, message: Tensor) -> Tensor:
        """The part of a message that survives both networks' valid convolutions."""
        return trim(message, self.recipe.encoder_radius + self.recipe.decoder_radius)

    def decoder_loss(self, stego: Tensor, message: Tensor) -> tuple[Tensor, Logs]:
        logits, message = self.decoder(stego, training=True), self.carried(message)
        return ops.mean(bit_losses(logits, message)), {"wrong_bits": wrong_share(logits, message)}

    def total_loss(self, cover: Tensor, message: Tensor) -> tuple[Tensor, Logs]:
        stego, cover = self.embed(cover, message), trim(cover, self.recipe.encoder_radius)
        error = ops.mean(ops.square(stego - cover))
        decoding, logs = self.decoder_loss(stego, message)
        adversarial = self.adversarial_loss(*self.score(cover, stego))
        loss = self.recipe.distortion_weight * error / 127.5**2 + decoding + self.recipe.critic_weight * adversarial
        return loss, {"loss": loss, "psnr": psnr(error), **logs}

    def assess(self, crops: Tensor) -> dict[str, float]:
        cover = ops.cast(crops, "float32")
        message = self.draw_message(cover)
        stego, cover = self.finished_encoder([cover, message]), trim(cover, self.recipe.encoder_radius)
        return {
            "psnr": float(ops.convert_to_numpy(psnr(ops.mean(ops.square(stego - cover))))),
            "wrong_bits": float(ops.convert_to_numpy(wrong_share(self.decoder(stego), self.carried(message)))),
            "critic_auc": metrics.auc(*(ops.convert_to_numpy(self.critic(images)) for images in (cover, stego))),
        }

    def exports(self) -> dict[str, keras.Model]:
        return {"encoder": self.finished_encoder, "decoder": self.decoder}


class WassersteinTrainer(TripletTrainer):
    """Trains the `steganogan` preset: an unbounded critic score, with the critic's weights clipped."""

    def make_optimizer(self, trained: list[keras.Model], rate: float) -> keras.Optimizer:
        return self.add_optimizer(trained, rate, decay=False)

    def critic_step(self, cover: Tensor, stego: Tensor) -> Logs:
        logs = super().critic_step(cover, stego)
        for weight in self.critic.trainable_variables:
            weight.assign(ops.clip(weight, -0.1, 0.1))
        return logs

    def critic_loss(self, cover_scores: Tensor, stego_scores: Tensor) -> Tensor:
        return ops.mean(cover_scores - stego_scores)

    def adversarial_loss(self, cover_scores: Tensor, stego_scores: Tensor) -> Tensor:
        return ops.mean(stego_scores)
