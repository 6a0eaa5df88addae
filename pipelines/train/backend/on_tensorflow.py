"""Keras's TensorFlow backend. `Backend` describes each function; `replicas` holds the rest, for several devices."""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from pipelines.data.batches import Batches, Cropper
from pipelines.terminal import silenced
from pipelines.train import replicas
from pipelines.train.options import TrainingOptions

CAN_EXPORT = True

tf.get_logger().setLevel("ERROR")


def gpu_name() -> str | None:
    gpus = tf.config.list_physical_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "") if gpus else None


def batches(cropper: Cropper, size: int, seed: int, options: TrainingOptions) -> Batches:
    """tf.data: `coworkers` threads decode and crop, and `buffer` batches wait ready.

    The workers of a cluster deal out each epoch's visits, so even one file serves them all.
    """

    def crops(index: tf.Tensor, visit_seed: tf.Tensor) -> tf.Tensor:
        found = tf.numpy_function(lambda i, s: cropper.crops(int(i), int(s)), [index, visit_seed], tf.uint8)
        return tf.ensure_shape(found, (None, *cropper.shape))

    count = len(cropper.files)
    indices = tf.data.Dataset.range(count).shuffle(count, seed=seed).repeat()
    visits = tf.data.Dataset.zip(indices, tf.data.Dataset.random(seed=seed)).shard(*replicas.shard())
    dataset = (
        visits.map(crops, num_parallel_calls=options.coworkers)
        .unbatch()
        .shuffle(cropper.shuffled_crops, seed=seed)
        .batch(size, drop_remainder=True)
        .prefetch(options.buffer)
    )
    # Nothing here is left to tune, and closing an iterator would wait up to a minute for the tuner's thread to wake.
    tuning = tf.data.Options()
    tuning.autotune.enabled = False
    yield from dataset.with_options(tuning)


def descend(optimizer: Any, weights: Sequence[Any], objective: Callable[[], tuple[Any, Any]]) -> Any:
    with tf.GradientTape() as tape:
        loss, logs = objective()
    optimizer.apply(tape.gradient(loss, weights), weights)
    return logs


def compiled(step: Callable[..., Any], *, xla: bool) -> Callable[..., Any]:
    strategy = replicas.strategy()
    if strategy is None:
        return tf.function(step, jit_compile=xla, autograph=False)
    # XLA cannot compile the exchange of gradients. Optimisers add them up, and Adam and its kin ignore the scale.
    return tf.function(lambda *inputs: strategy.reduce("MEAN", strategy.run(step, inputs), axis=None), autograph=False)


def fused(step: Callable[..., Any]) -> Callable[..., Any]:
    def steps(*inputs: Any) -> Any:
        return tf.map_fn(lambda row: step(*row), inputs, fn_output_signature=tf.float32, parallel_iterations=1)

    return tf.function(steps, autograph=False, reduce_retracing=True)


def export(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "network.tflite")
        with silenced(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            model.export(draft, format="litert", target_spec={"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS]})
        return draft.read_bytes()


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, tf.errors.ResourceExhaustedError)
