"""Training on several GPUs or hosts through tf.distribute. With one device, everything here does nothing special.

Each device is a replica with a batch of its own. Each host is a worker, and the first is the chief.
"""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

from pipelines.errors import StegoError
from pipelines.terminal import silenced
from pipelines.train import backend

CLUSTER_VARIABLE = "TF_CONFIG"


@functools.cache
def strategy() -> Any:
    """The strategy for this process, or None for one device. In a cluster, this waits for every worker."""
    backend.start()
    import keras

    if keras.backend.backend() != "tensorflow":
        if _in_cluster():
            raise StegoError(f"Training on several hosts needs TensorFlow. Unset {CLUSTER_VARIABLE} or KERAS_BACKEND.")
        return None
    import tensorflow as tf

    with silenced():
        if _in_cluster():
            try:
                return _keeping_sigterm(tf.distribute.MultiWorkerMirroredStrategy)
            except (ValueError, TypeError, AttributeError, tf.errors.OpError) as error:
                raise StegoError(f"Cannot join the cluster in {CLUSTER_VARIABLE}: {error}") from error
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices]) if len(devices) > 1 else None


def _keeping_sigterm(join: Callable[[], Any]) -> Any:
    """Join the cluster. TensorFlow takes over SIGTERM as it does so and then ignores it, so ours is put back.

    Joining waits for every worker, so it runs in a thread, and this one can be stopped meanwhile.
    """
    if threading.current_thread() is not threading.main_thread():
        return join()
    handler, joined = signal.getsignal(signal.SIGTERM), Future[Any]()

    def run() -> None:
        try:
            joined.set_result(join())
        except Exception as error:
            joined.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while True:
        done = wait([joined], timeout=0.05).done
        signal.signal(signal.SIGTERM, handler)
        if done:
            return joined.result()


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


def next_batch(batches: Iterator[Any]) -> Any:
    """A different batch for each of this worker's replicas."""
    if not strategy():
        return next(batches)
    return strategy().experimental_distribute_values_from_function(lambda _: next(batches))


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


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """In a cluster, a first Ctrl-C or SIGTERM is only noted, and the yielded function says whether one has come.

    The workers then stop at the same step. One that left alone would break off the exchange before the chief saved.
    """
    requested = threading.Event()
    deferring = _in_cluster() and threading.current_thread() is threading.main_thread()
    stops = (signal.SIGINT, signal.SIGTERM) if deferring else ()
    numbers = [number for number in stops if signal.getsignal(number) is signal.default_int_handler]

    def handle_with(handler: Callable[..., Any]) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def note(*_: object) -> None:
        requested.set()
        handle_with(signal.default_int_handler)

    handle_with(note)
    try:
        yield requested.is_set
    finally:
        handle_with(signal.default_int_handler)


def _in_cluster() -> bool:
    return bool(os.environ.get(CLUSTER_VARIABLE))
