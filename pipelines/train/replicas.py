"""Training on several GPUs or hosts through tf.distribute. With one device, everything here does nothing special.

Each device is a replica with a batch of its own. Each host is a worker, and the first is the chief.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from pipelines.errors import StegoError
from pipelines.terminal import silenced
from pipelines.train import backend

CLUSTER_VARIABLE = "TF_CONFIG"


@functools.cache
def strategy() -> Any:
    """The strategy for this process, or None for one device. In a cluster, this waits for every worker."""
    backend.start()
    if not backend.on_tensorflow():
        if _in_cluster():
            raise StegoError(f"Training on several hosts needs TensorFlow. Unset {CLUSTER_VARIABLE} or KERAS_BACKEND.")
        return None
    import tensorflow as tf

    with silenced():
        if _in_cluster():
            try:
                return tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, TypeError, AttributeError, tf.errors.OpError) as error:
                raise StegoError(f"Cannot join the cluster in {CLUSTER_VARIABLE}: {error}") from error
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices]) if len(devices) > 1 else None


def count() -> int:
    return int(strategy().num_replicas_in_sync) if strategy() else 1


def scope() -> contextlib.AbstractContextManager[object]:
    """Variables made in here are mirrored on every replica."""
    return strategy().scope() if strategy() else contextlib.nullcontext()


def index() -> Any:
    """The number of the replica that is running this code."""
    if not strategy():
        return 0
    import tensorflow as tf

    return tf.distribute.get_replica_context().replica_id_in_sync_group


@functools.cache
def shard() -> tuple[int, int]:
    """The number of workers, and this one's place among them."""
    if not _in_cluster():
        return 1, 0
    resolver = strategy().cluster_resolver
    jobs = resolver.cluster_spec().as_dict()
    tasks = [(job, number) for job in ("chief", "worker") for number in range(len(jobs.get(job, ())))]
    return len(tasks) or 1, tasks.index((resolver.task_type, resolver.task_id)) if tasks else 0


def is_chief() -> bool:
    return shard()[1] == 0


def from_chief(number: int) -> int:
    """The chief's `number`, once every worker has come this far."""
    if not _in_cluster():
        return number
    cluster = strategy()  # Before the import, which it keeps quiet.
    import tensorflow as tf

    with together():
        offers = cluster.run(lambda: tf.cast(tf.equal(index(), 0), tf.int64) * number)
        return int(cluster.reduce("SUM", offers, axis=None))


def on_chief(work: Callable[[], object]) -> None:
    """The chief alone writes. The others wait, and can then read what it wrote."""
    if is_chief():
        work()
    from_chief(0)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Names the cause when an exchange between workers fails."""
    if not _in_cluster():
        yield
        return
    from tensorflow import errors

    try:
        yield
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError, errors.InternalError) as error:
        raise StegoError("Another worker has stopped. Start them all again with --resume.") from error


def _in_cluster() -> bool:
    return bool(os.environ.get(CLUSTER_VARIABLE))
