"""Milliseconds per training step of each default hider: plain, with XLA, in mixed precision, and eight steps fused."""

from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np

from benchmarks.tools import milliseconds, table
from pipelines.data.samples import sample_photo
from pipelines.train import backend

_FUSED = 8


def builders() -> dict[str, Callable[[], Any]]:
    from ganash_tf.baluja import recipes as baluja_recipes
    from ganash_tf.baluja.losses import LevelTrainer
    from ganash_tf.gan import recipes, train

    return {
        "GANash": lambda: train.build_trainer(recipes.make_recipe(), 0),
        "Baluja-Net": lambda: LevelTrainer(baluja_recipes.make_recipe(), 0),
    }


def with_bfloat16_convolutions(build: Callable[[], Any]) -> Any:
    """Only the learned convolutions: pixels and their phases need more than bfloat16's 8 bits."""
    from keras import layers, ops

    def cast_back(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda inputs: ops.cast(call(inputs), "float32")

    trainer = build()
    for network in trainer.networks.values():
        for layer in network.layers:
            if isinstance(layer, layers.Conv2D):
                layer.dtype_policy = "mixed_bfloat16"
                layer.call = cast_back(layer.call)
    return trainer


def step_time(trainer: Any, *, xla: bool, fused: int = 1) -> str:
    import tensorflow as tf

    recipe = trainer.recipe
    planes = recipe.channels + getattr(recipe, "balanced", False)  # GANash's crops come with their costs.
    batch = np.resize(sample_photo(), (recipe.batch_size, recipe.crop, recipe.crop, planes))

    def steps(batch: Any) -> Any:
        tf.while_loop(lambda done: done < fused - 1, lambda done: (trainer.train_step(batch), [done + 1])[1], [0])
        return trainer.train_step(batch)

    step = tf.function(steps if fused > 1 else trainer.train_step, jit_compile=xla, autograph=False)
    return f"{milliseconds(lambda: step(batch)['loss'].numpy(), 80 // fused) / fused:.1f}"


def rows() -> Iterator[list[object]]:
    for name, build in builders().items():
        usual = build().prefers_xla
        yield [
            name,
            step_time(build(), xla=False),
            step_time(build(), xla=True),
            step_time(with_bfloat16_convolutions(build), xla=usual),
            step_time(build(), xla=usual, fused=_FUSED),
        ]


@click.command(help=__doc__)
def main() -> None:
    backend.start()
    table(["Model", "Plain", "XLA", "bfloat16", "Fused"], rows())


if __name__ == "__main__":
    main()
