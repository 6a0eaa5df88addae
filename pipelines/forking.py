"""Work on many small files in copies of this process, where threads would only queue for the interpreter's lock."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pipelines.errors import StegoError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_ITEMS_EACH = 16  # A copy takes a while to start.
_MOST_SENT_AT_ONCE = 4

_is_allowed = False
_work: Callable[[int], Any]  # In a copy: from an item's index to its result.


def allow() -> None:
    """For a command. A library may not copy its caller's process."""
    global _is_allowed
    _is_allowed = True


def copies_for(items: int, cores: int) -> int:
    """How many copies to use, or 0. A copy would lack any other thread, and wait forever for the locks that it held."""
    count = min(cores, items // _LEAST_ITEMS_EACH)
    if count < 2 or not _is_allowed or sys.platform != "linux":
        return 0
    try:
        return count if len(os.listdir("/proc/self/task")) == 1 else 0
    except OSError:
        return 0


@contextmanager
def mapping(function: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Iterator[Result] | None]:
    """The results in order, from `count` copies; or None if the system has none to give."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    at_once = min(len(items) // (_LEAST_ITEMS_EACH * count), _MOST_SENT_AT_ONCE)
    try:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(count, context, _start, (lambda index: function(items[index]),))
        results = pool.map(_run, range(len(items)), chunksize=at_once)
    except (OSError, RuntimeError):  # No shared memory for its queues, or a limit on processes or threads.
        for child in multiprocessing.active_children():
            child.kill()
        yield None
        return
    try:
        yield results
    except BrokenProcessPool as error:
        raise StegoError("A worker process was stopped, most likely for lack of memory. Use fewer cores.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    """Ctrl-C is left to the parent, and a copy ends when that does, however it ends."""
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()


def _run(index: int) -> Any:
    return _work(index)
