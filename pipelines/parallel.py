"""Work on many files at once."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from pipelines.terminal import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use, which a container or `taskset` can make fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_all_cores(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Results in order. Threads suffice: codecs, filters and networks all release the interpreter's lock."""
    from concurrent.futures import ThreadPoolExecutor

    with progress_bar() as bar, ThreadPoolExecutor(core_count()) as pool:
        task = bar.add_task(description, total=len(items), detail="")
        try:
            results = []
            for result in pool.map(function, items):
                results.append(result)
                bar.advance(task)
            return results
        finally:
            pool.shutdown(cancel_futures=True)
