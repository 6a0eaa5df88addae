"""The paper's triplet training (Algorithm 1): a step for the critic, one for the decoder, then one on the total loss.

With a cover C (batch, height, width, channels), a message M (batch, height, width, depth) of ±1, the encoder E, the
decoder D, the critic K, and the stego S = E(C, M):

    L_critic  = mean(softplus(K(C)) + softplus(-K(S))) / 2                                      moves K
    L_decoder = mean(softplus(-M · D(S)))                                                       moves D
    L_total   = w_d · mean((S - C)²) / 127.5² + L_decoder + w_c · mean((sig K(S) - sig K(C))²)  moves E and D

`sig` is the sigmoid; w_d and w_c are the recipe's distortion and critic weights. Convolutions are unpadded, so C and M
are trimmed to the size of whatever they are compared with.

This departs from the paper in two places that cannot learn as printed: the decoder's cross-entropy is taken against
the message, and the critic is rewarded for telling cover from stego.
"""

import keras
from keras import ops

from ganash_tf.gan import networks
from ganash_tf.gan.recipes import Recipe
from pipelines.measure import metrics
from pipelines.train.trainer import Logs, Tensor, Trainer, minimize, psnr, trim


def bit_losses(logits: Tensor, message: Tensor) -> Tensor:
    """Each bit's cross-entropy, `log(1 + exp(-m · logit))` for m = ±1."""
    return ops.softplus(-message * logits)


def wrong_share(logits: Tensor, message: Tensor) -> Tensor:
    return ops.mean(ops.cast(logits * message <= 0, "float32"))


class TripletTrainer(Trainer):
    """Trains the `table-1` preset. The other presets override its parts."""

    headline = ("psnr", "wrong_bits")
    # How many of a batch's crops the critic sees, and the decoder in its own step. None means all.
    side_crops: int | None = None

    def __init__(self, recipe: Recipe, seed: int) -> None:
        built = self.build_networks(recipe)
        super().__init__(built, seed)
        encoder, decoder, critic = built.values()
        self.recipe, self.encoder, self.decoder, self.critic = recipe, encoder, decoder, critic
        self.finished_encoder = networks.finished_encoder(encoder, recipe)
        self.critic_optimizer = self.make_optimizer([critic], recipe.critic_rate)
        self.decoder_optimizer = self.make_optimizer([decoder], recipe.decoder_rate)
        self.total_optimizer = self.make_optimizer([encoder, decoder], recipe.total_rate)

    def build_networks(self, recipe: Recipe) -> dict[str, keras.Model]:
        return {
            "encoder": networks.build_encoder(recipe),
            "decoder": networks.build_decoder(recipe),
            "critic": networks.build_critic(recipe),
        }

    def make_optimizer(self, trained: list[keras.Model], rate: float) -> keras.Optimizer:
        return self.add_optimizer(trained, rate, decay=False, clipvalue=0.1)

    def train_step(self, batch: Tensor) -> Logs:
        cover = ops.cast(batch, "float32")
        message = self.training_message(cover)
        side_cover, side_message = cover[: self.side_crops], message[: self.side_crops]
        stego = ops.stop_gradient(self.embed(side_cover, side_message))
        logs = self.critic_step(trim(side_cover, self.recipe.encoder_radius), stego)
        if self.recipe.decoder_rate:
            minimize(self.decoder_optimizer, [self.decoder], lambda: self.decoder_loss(stego, side_message))
        total = minimize(self.total_optimizer, [self.encoder, self.decoder], lambda: self.total_loss(cover, message))
        return {**total, **logs}

    def draw_message(self, cover: Tensor) -> Tensor:
        """Random ±1, shaped (batch, height, width, depth)."""
        return ops.where(self.uniform(*cover.shape[:3], self.recipe.depth) < 0.5, -1.0, 1.0)

    def training_message(self, cover: Tensor) -> Tensor:
        return self.draw_message(cover)

    def embed(self, cover: Tensor, message: Tensor) -> Tensor:
        return self.encoder([cover, message], training=True)

    def score(self, cover: Tensor, stego: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's scores for both, each shaped (batch,)."""
        # In separate batches, batch norm's statistics would differ by class and give the answer away.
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
        """The message without the border that the encoder's and decoder's unpadded convolutions cut off."""
        return trim(message, self.recipe.encoder_radius + self.recipe.decoder_radius)

    def decoder_loss(self, stego: Tensor, message: Tensor) -> tuple[Tensor, Logs]:
        logits, message = self.decoder(stego, training=True), self.carried(message)
        return ops.mean(bit_losses(logits, message)), {"wrong_bits": wrong_share(logits, message)}

    def distortion_weight(self, message: Tensor) -> Tensor:
        """w_d: one number, or one for each crop."""
        return self.recipe.distortion_weight

    def total_loss(self, cover: Tensor, message: Tensor) -> tuple[Tensor, Logs]:
        stego, cover = self.embed(cover, message), trim(cover, self.recipe.encoder_radius)
        errors = ops.mean(ops.square(stego - cover), axis=(1, 2, 3))
        decoding, logs = self.decoder_loss(stego, message)
        adversarial = self.adversarial_loss(*self.score(cover[: self.side_crops], stego[: self.side_crops]))
        distortion = ops.mean(self.distortion_weight(message) * errors) / 127.5**2
        loss = distortion + decoding + self.recipe.critic_weight * adversarial
        return loss, {"loss": loss, "psnr": psnr(ops.mean(errors)), **logs}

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
    """Trains the `steganogan` preset, with a Wasserstein critic whose weights are clipped to ±0.1.

    L_critic is `mean(K(C) - K(S))`, and the last term of L_total is `w_c · mean(K(S))`.
    """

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
