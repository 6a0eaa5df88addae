"""A trainer's `train_step` as the runner calls it: compiled, and run on every replica."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras import ops

from pipelines.io.images import Pixels
from pipelines.train import backend, replicas
from pipelines.train.trainer import Tensor, Trainer

# From a batch, the share of the budget spent and this worker's clock, to the logs and the clock that all workers share.
Step = Callable[[Any, float, float], tuple[dict[str, float], float]]


def next_batch(batches: Iterator[Pixels]) -> Any:
    """A different batch for each of this worker's replicas."""
    strategy = replicas.strategy()
    return strategy.experimental_distribute_values_from_function(lambda _: next(batches)) if strategy else next(batches)


def make_step(trainer: Trainer) -> Step:
    names: list[str] = []

    def on_replica(batch: Tensor, progress_and_seconds: Tensor) -> Tensor:
        trainer.progress.assign(progress_and_seconds[0])
        logs = trainer.train_step(batch)
        names[:] = logs
        # One tensor, so that a step costs one exchange and one copy from the device.
        return ops.stack([*logs.values(), progress_and_seconds[1]])

    compiled = _compiled(on_replica, trainer.prefers_xla)

    def step(batch: Any, progress: float, seconds: float) -> tuple[dict[str, float], float]:
        with replicas.together():
            means = compiled(batch, ops.convert_to_tensor(np.array([progress, seconds], np.float32)))
            *values, seconds = ops.convert_to_numpy(means).tolist()
        return dict(zip(names, values, strict=True)), seconds

    return step


def _compiled(on_replica: Callable[..., Tensor], xla: bool) -> Callable[..., Tensor]:
    if not backend.on_tensorflow():
        return on_replica
    import tensorflow as tf

    strategy = replicas.strategy()
    if strategy is None:
        return tf.function(on_replica, jit_compile=xla, autograph=False)
    # XLA cannot compile the exchange of gradients. Optimisers add them up, and Adam and its kin ignore the scale.
    return tf.function(
        lambda *inputs: strategy.reduce("MEAN", strategy.run(on_replica, inputs), axis=None), autograph=False
    )
