"""The base of every model's training logic, written once for every Keras backend."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import keras
from keras import ops

from pipelines.train import backend, replicas

Tensor: TypeAlias = Any
Logs: TypeAlias = dict[str, Tensor]


class _ReplicaSeeds(keras.random.SeedGenerator):
    """Gives each replica its own random numbers. A plain generator's state is the same on all of them."""

    def next(self, ordered: bool = True) -> Tensor:
        seed = super().next(ordered)
        return seed + ops.cast(replicas.index(), seed.dtype) * ops.convert_to_tensor([0, 1 << 24], seed.dtype)


class Trainer(keras.Model):
    """Holds named networks and their optimisers. Subclasses write `train_step`; the loop drives it."""

    # XLA helps some models and slows others: `benchmarks.speed.training` tells which.
    prefers_xla = False
    # Steps in each call into the backend, on one device. More save overhead where a step takes a few milliseconds.
    steps_per_call = 1
    # The logged scalars that the progress bar shows.
    headline: tuple[str, ...] = ()

    def __init__(self, networks: dict[str, keras.Model], seed: int) -> None:
        super().__init__()
        self.networks = networks
        self.optimizers: list[keras.Optimizer] = []
        self.random = _ReplicaSeeds(seed)
        # From 0 to 1 over the budget, so that schedules work for budgets in steps and in minutes alike.
        self.progress = self.add_weight(shape=(), initializer="zeros", trainable=False, name="progress")
        # A longer budget never lowers `progress`. Learning rates go back by this much, or they would stay at zero.
        self.rate_lag = self.add_weight(shape=(), initializer="zeros", trainable=False, name="rate_lag")
        self.built = True

    def train_step(self, batch: Tensor) -> Logs:
        """Update the networks on one uint8 batch and return scalars to log."""
        raise NotImplementedError

    def settle(self, batches: Iterator[Tensor]) -> None:
        """Any last work on training batches before the weights are saved."""

    def assess(self, crops: Tensor) -> dict[str, float]:
        """Scores on uint8 crops, through real 8-bit rounding and without updating anything."""
        raise NotImplementedError

    def exports(self) -> dict[str, keras.Model]:
        """The models to write as `<name>.tflite`."""
        raise NotImplementedError

    def add_optimizer(
        self,
        networks: Sequence[keras.Model],
        rate: float,
        *,
        decay: bool,
        kind: Any = keras.optimizers.Adam,
        **options: Any,
    ) -> keras.Optimizer:
        """An optimiser for these networks.

        With `decay`, its rate at the share t of the budget is `rate · min(0.05 + 50t, 1) · (1 + cos πt) / 2`.
        """

        def scheduled() -> Tensor:
            spent = self.progress - self.rate_lag
            return rate * ops.minimum(0.05 + 50 * spent, 1.0) * (1 + ops.cos(math.pi * spent)) / 2

        optimizer = kind(scheduled if decay else rate, **options)
        optimizer.build([weight for network in networks for weight in network.trainable_variables])
        self.optimizers.append(optimizer)
        return optimizer

    def uniform(self, *shape: int) -> Tensor:
        return keras.random.uniform(shape, seed=self.random)

    def normal(self, *shape: int) -> Tensor:
        return keras.random.normal(shape, seed=self.random)

    def state(self) -> list[keras.Variable]:
        """Every variable that a checkpoint needs, in a stable order."""
        owners = [*self.networks.values(), *self.optimizers]
        return [self.random.state, *(variable for owner in owners for variable in owner.variables)]


def minimize(
    optimizer: keras.Optimizer, networks: Sequence[keras.Model], objective: Callable[[], tuple[Tensor, Logs]]
) -> Logs:
    """Take one step down `objective`, which returns the loss and the scalars to log."""
    weights = [weight for network in networks for weight in network.trainable_variables]
    return backend.current().descend(optimizer, weights, objective)


def psnr(mean_squared_error: Tensor) -> Tensor:
    """Decibels with peak 255, finite even for a batch with no error."""
    return 10 * ops.log10(255.0**2 / (mean_squared_error + 1e-6))


def trim(images: Tensor, border: int) -> Tensor:
    """Cut `border` pixels from each side of (batch, height, width, channels), as unpadded convolutions do."""
    return images[:, border:-border, border:-border] if border else images
