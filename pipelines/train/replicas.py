"""Training on several GPUs or hosts through tf.distribute. With one device, everything here does nothing special.

Each device is a replica with a batch of its own. Each host is a worker, and the first is the chief.
"""

import contextlib
import functools
import itertools
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pipelines.errors import StegoError
from pipelines.terminal import notices, silenced
from pipelines.train import backend

CLUSTER_VARIABLE = "TF_CONFIG"
_QUIET_ATTEMPTS = 10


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

    if _in_cluster():
        try:
            return _join(tf.distribute.cluster_resolver.TFConfigClusterResolver())
        except (ValueError, TypeError, AttributeError, OSError, tf.errors.OpError) as error:
            raise StegoError(f"Cannot join the cluster in {CLUSTER_VARIABLE}: {error}") from error
    with silenced():
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices]) if len(devices) > 1 else None


def _join(resolver: Any) -> Any:
    """TensorFlow takes over SIGTERM as it joins the cluster and then ignores it, so our handler is put back."""
    import tensorflow as tf

    addresses = _workers(resolver)
    if own := addresses.pop((resolver.task_type, resolver.task_id), None):
        _wait_for(addresses.values(), own)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with silenced():
            return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _workers(resolver: Any) -> dict[tuple[str, int], str]:
    """Each worker's `host:port`, by its job and number, with the chief first."""
    jobs = resolver.cluster_spec().as_dict()
    return {(job, number): place for job in ("chief", "worker") for number, place in enumerate(jobs.get(job, ()))}


def _wait_for(others: Iterable[str], own: str) -> None:
    """Hold this worker's port open until the others' are. TensorFlow's own wait cannot be interrupted by any signal."""
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with socket.create_server(("", _host_and_port(own)[1]), family=family, dualstack_ipv6=both):
        for other in others:
            for attempt in itertools.count(1):
                with contextlib.suppress(OSError), socket.create_connection(_host_and_port(other), timeout=5):
                    break
                if attempt == _QUIET_ATTEMPTS:
                    notices.info("Waiting for the worker at %s.", other)
                time.sleep(0.2)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"{address} is not HOST:PORT.")
    return host.strip("[]"), int(port)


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
    tasks = list(_workers(resolver))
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
