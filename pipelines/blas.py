"""Keeping NumPy's matrix products on one thread while our functions run.

Ours are small, and already spread over the cores. BLAS's own threads spin while they wait for each other, so where the
cores are busy they can make a call a hundred times slower.
"""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The limit is the whole process's, so the first of several callers sets it and the last one lifts it.
_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Also a decorator. The caller's own setting comes back afterwards."""
    global _callers
    with _lock:
        if not _callers and os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # A command sets that, and starts sooner.
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@functools.cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
