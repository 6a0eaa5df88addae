"""Work on many files, or many pieces of one, at once."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from pipelines import forking, memory
from pipelines.terminal import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def core_count() -> int:
    """The cores that this process may use, which a container or `taskset` can make fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mark_as_worker() -> None:
    """Say that this thread is one of several that share the cores, so that it does not spread its work further."""
    _this_thread.is_worker = True


def free_cores() -> int:
    """The cores that this thread may use: all of them, or one in a worker or under a low memory limit."""
    return 1 if getattr(_this_thread, "is_worker", False) or not memory.has_room_for_threads() else core_count()


def map_on_all_cores(
    function: Callable[[Item], Result], items: Sequence[Item], description: str = "", *, may_fork: bool = False
) -> list[Result]:
    """Apply `function` to each item, and return the results in order, with a progress bar if there is a description.

    Threads suffice for large items: codecs, filters and networks all release the interpreter's lock. With `may_fork`,
    a command gives many items to processes. Then results must pickle, and what `function` changes in memory is lost.
    """
    if len(items) <= 1:  # The one item may then spread its own work over the cores.
        return list(map(function, items))
    with _mapping(function, items, may_fork) as results:
        if not description:
            return list(results)
        with progress_bar() as bar:
            task, found = bar.add_task(description, total=len(items), detail=""), []
            for result in results:
                found.append(result)
                bar.advance(task)
            return found


def start_beside(function: Callable[[], Result]) -> Callable[[], Result]:
    """Start `function` on another core or, if there is none, run it now. Call the return value to get its result."""
    if free_cores() > 1:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(1)
        try:
            with suppress(RuntimeError):  # A thread could not start.
                return pool.submit(function).result
        finally:
            pool.shutdown(wait=False)
    result = function()
    return lambda: result


@contextmanager
def _mapping(function: Callable[[Item], Result], items: Sequence[Item], may_fork: bool) -> Iterator[Iterator[Result]]:
    def as_worker(item: Item) -> Result:
        mark_as_worker()
        return function(item)

    if free_cores() == 1:
        yield map(function, items)
        return
    if may_fork and (copies := forking.copies_for(len(items), free_cores())):
        with forking.mapping(as_worker, items, copies) as forked:
            if forked is not None:
                yield forked
                return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(free_cores())
    try:
        try:
            results = pool.map(as_worker, items)
        except RuntimeError as error:  # A thread could not start: there is no room for its stack.
            raise MemoryError from error
        yield results
    finally:
        pool.shutdown(cancel_futures=True)
