"""A small network that tells how likely each value of a coefficient is, given all the others around it.

It sees a block and its four neighbours, but never the coefficient that it judges. For each mode, linear filters of the
coefficients give a few guesses at its value, and filters of their sizes give a few guesses at its spread. One hidden
layer weighs the guesses. The result is a mixture of two logistic distributions with one centre, in quantisation steps.

Functions that take `ops` run on NumPy here, and on `keras.ops` when `benchmarks.shipped_models.jpeg_network` trains.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.jpeg.blocks import MODES
from pipelines.arrays import Floats
from pipelines.io import dct

WEIGHTS_FILE = Path(__file__).parent / "models" / "likelihood" / "weights.npz"
GUESSES = 4  # Of the value, and as many of the spread.
FEATURES = 2 * GUESSES + 3

_LEAST_SPREAD = 0.03
_LOG_SCALES = -4.0, 7.0
_LEAST_EXPONENT = -40.0  # Beyond it lie subnormal numbers, which are slow.
_LEAST_LIKELIHOOD = 1e-9


@functools.cache
def shipped_weights() -> dict[str, Floats]:
    with np.load(WEIGHTS_FILE) as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def inputs(blocks: dct.Coefficients, crosses: NDArray[np.int32], steps: Floats) -> tuple[Floats, Floats, Floats]:
    """What the network is shown of n blocks. `steps` is one table as (1, 64), or each block's as (n, 64).

    (n, 320): the five blocks, dequantised, with the neighbours' mean brightness taken off.
    (modes, 1, n): the steps.
    (modes, 2, n): whether the block lies at the top or bottom edge, and at a side.
    """
    context = np.multiply(blocks.take(crosses, axis=0), steps[:, None], dtype=np.float32)
    brightness = context[:, :, 0]
    brightness -= (brightness[:, 1:] @ np.full(4, 0.25, np.float32))[:, None]
    edges = (crosses[:, 1::2] == crosses[:, 2::2]).T.astype(np.float32)
    return (
        context.reshape(len(crosses), -1),
        np.broadcast_to(steps.T[MODES, None], (len(MODES), 1, len(crosses))),
        np.broadcast_to(edges, (len(MODES), *edges.shape)),
    )


def predict(weights: Mapping[str, Any], context: Any, steps: Any, edges: Any, *, ops: Any = np) -> tuple[Any, ...]:
    """Four arrays of (modes, n): the value less the centre, the two log scales, and the log odds of the first."""

    def filtered(filters: Any, values: Any) -> Any:
        return ops.reshape(ops.matmul(filters, ops.transpose(values)), (len(MODES), GUESSES, -1)) / steps

    guesses = filtered(weights["value_filters"], context)
    spreads = filtered(weights["spread_filters"], ops.abs(context)) + _LEAST_SPREAD
    log_spreads = ops.log(spreads)
    relative = guesses / (spreads[:, :1] + spreads[:, 1:2])
    features = ops.concatenate([relative, log_spreads, ops.log(steps) - 2, edges], axis=1)
    hidden = ops.maximum(ops.matmul(weights["hidden_kernel"], features) + weights["hidden_bias"], 0)
    output = ops.matmul(weights["output_kernel"], hidden) + weights["output_bias"]
    centre = ops.sum(output[:, :GUESSES] * guesses, axis=1)
    values = ops.transpose(ops.take(context, MODES, axis=1)) / steps[:, 0]
    return values - centre, output[:, -3] + log_spreads[:, 0], output[:, -2] + log_spreads[:, 1], output[:, -1]


def of_offsets(offsets: Any, first_log_scale: Any, second_log_scale: Any, log_odds: Any, *, ops: Any = np) -> Any:
    """The likelihood of values that lie this far from the centre: the mixture's mass within half a step of them."""
    distance = ops.abs(offsets)

    def mass(log_scale: Any) -> Any:
        sharpness = ops.exp(-ops.clip(log_scale, *_LOG_SCALES))
        near, far = (ops.exp(ops.maximum((edge - distance) * sharpness, _LEAST_EXPONENT)) for edge in (0.5, -0.5))
        return (near - far) / ((1 + near) * (1 + far))

    share = (1 + ops.tanh(log_odds / 2)) / 2
    return share * mass(first_log_scale) + (1 - share) * mass(second_log_scale) + _LEAST_LIKELIHOOD
