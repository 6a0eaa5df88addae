"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariance.

The directions that tell a stego from its cover have far less variance than image content does. Plain Adam barely moves
along them, and this optimiser does.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from pipelines.train.trainer import Tensor

_MOMENTUM = 0.9
_MEMORY = 0.99
_STEPS_PER_BASIS = 40
_EARLY_STEPS = 8


class Soap(keras.optimizers.Optimizer):
    """For small networks: it keeps, and regularly decomposes, a square matrix for each side of every kernel."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._slots = []
        for variable in variables:
            rows, columns = math.prod(variable.shape[:-1]), variable.shape[-1]
            moments = [self.add_variable((rows, columns)) for _ in range(2)]
            covariances = [self.add_variable((size, size)) for size in (rows, columns)]
            bases = [self.add_variable((size, size), "identity") for size in (rows, columns)]
            self._slots.append([*moments, *covariances, *bases])

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        mean, square, row_covariance, column_covariance, rows, columns = self._slots[self._get_variable_index(variable)]
        step = ops.cast(self.iterations + 1, "float32")
        gradient = ops.reshape(gradient, mean.shape)
        self.assign(mean, _MOMENTUM * mean + (1 - _MOMENTUM) * gradient)
        self.assign(row_covariance, _MEMORY * row_covariance + gradient @ ops.transpose(gradient))
        self.assign(column_covariance, _MEMORY * column_covariance + ops.transpose(gradient) @ gradient)

        left, right = ops.convert_to_tensor(rows), ops.convert_to_tensor(columns)
        new_square = _MEMORY * square + (1 - _MEMORY) * ops.square(_rotate(gradient, left, right))
        direction = _rotate(mean, left, right) / (ops.sqrt(new_square / (1 - _MEMORY**step)) + 1e-10)
        change = left @ direction @ ops.transpose(right) / (1 - _MOMENTUM**step)
        self.assign_sub(variable, learning_rate * ops.reshape(change, variable.shape))

        def renewed() -> list[Tensor]:
            new_left, new_right = _eigenbasis(row_covariance), _eigenbasis(column_covariance)
            # Second moments follow their directions into the new basis.
            overlaps = ops.square(ops.transpose(left) @ new_left), ops.square(ops.transpose(right) @ new_right)
            return [_rotate(new_square, *overlaps), new_left, new_right]

        due = ops.logical_or(step == _EARLY_STEPS, step % _STEPS_PER_BASIS == 0)
        values = ops.cond(due, renewed, lambda: [new_square, left, right])
        for slot, value in zip((square, rows, columns), values, strict=True):
            self.assign(slot, value)


def _rotate(matrix: Any, left: Tensor, right: Tensor) -> Tensor:
    return ops.matmul(ops.transpose(left), matrix) @ right


def _eigenbasis(covariance: keras.Variable) -> Tensor:
    scaled = covariance / (ops.max(ops.abs(covariance)) + 1e-30)
    return ops.eigh(scaled + 1e-7 * ops.eye(covariance.shape[0]))[1]
