"""Work on many files at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pipelines.terminal import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_all_cores(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Results in order. Threads suffice: codecs, filters and networks all release the interpreter's lock."""
    with progress_bar() as bar, ThreadPoolExecutor(os.cpu_count()) as pool:
        task = bar.add_task(description, total=len(items), detail="")
        try:
            results = []
            for result in pool.map(function, items):
                results.append(result)
                bar.advance(task)
            return results
        finally:
            pool.shutdown(cancel_futures=True)
