"""Triplet training for the `paper` preset. The three steps and their losses are those of `gan.losses`.

What differs:
- The stego is rounded to 8 bits, with the gradient passed straight through.
- Each crop's message is ±a for a random strength a, and its distortion weighs w_d / a⁴. So one encoder learns every
  trade between quality and errors, and the sender picks the one that a cover needs.
- w_d rises from a twentieth of its value over the first tenth of the budget.
- The step on the total loss uses SOAP.
"""

import keras
from keras import ops

from ganash_tf.gan.losses import TripletTrainer
from ganash_tf.gan.recipes import STRENGTHS, Recipe
from ganash_tf.gan.residual import networks
from pipelines.train import backend
from pipelines.train.soap import Soap
from pipelines.train.trainer import Logs, Tensor

_SATURATED_SHARE = 0.08


class ResidualTrainer(TripletTrainer):
    # The critic's and the decoder's own steps would take two thirds of the time on whole batches.
    side_crops = 1

    def build_networks(self, recipe: Recipe) -> dict[str, keras.Model]:
        return networks.build_networks(recipe, "bfloat16" if backend.has_fast_bfloat16() else "float32")

    def make_optimizer(self, trained: list[keras.Model], rate: float) -> keras.Optimizer:
        if self.encoder in trained:
            return self.add_optimizer(trained, rate, decay=True, kind=Soap, global_clipnorm=1.0)
        return self.add_optimizer(trained, rate, decay=True, clipvalue=0.1)

    def train_step(self, batch: Tensor) -> Logs:
        """Some crops are pushed into black or white, where a change can go only one way."""
        count = batch.shape[0]
        shift = ops.round(200 * self.normal(count, 1, 1, 1))
        shift = ops.where(self.uniform(count, 1, 1, 1) < _SATURATED_SHARE, shift, 0.0)
        return super().train_step(ops.clip(ops.cast(batch, "float32") + shift, 0, 255))

    def embed(self, cover: Tensor, message: Tensor) -> Tensor:
        stego = ops.clip(super().embed(cover, message), 0, 255)
        return stego + ops.stop_gradient(ops.round(stego) - stego)

    def training_message(self, cover: Tensor) -> Tensor:
        weakest, strongest = STRENGTHS
        return self.draw_message(cover) * weakest * (strongest / weakest) ** self.uniform(cover.shape[0], 1, 1, 1)

    def carried(self, message: Tensor) -> Tensor:
        return ops.sign(super().carried(message))

    def distortion_weight(self, message: Tensor) -> Tensor:
        # Charged in full from the start, distortion makes "change nothing" the best code.
        share = ops.minimum(0.05 + 10 * self.progress, 1.0)
        return share * self.recipe.distortion_weight / message[:, 0, 0, 0] ** 4

    def exports(self) -> dict[str, keras.Model]:
        return super().exports() | {"gradient": networks.build_gradient(self.decoder, self.recipe)}
