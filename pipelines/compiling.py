"""Loops that run as plain Python while the work is small, and as machine code once that pays.

Loading Numba takes a few tenths of a second, in which Python gets through several small images.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

_LOADING_SECONDS = 0.25

_lock = threading.Lock()
_interpreted_seconds = 0.0
_compiled: dict[Callable[..., int], Callable[..., int]] = {}


def run(loop: Callable[..., int], *arguments: Any, seconds: float) -> int:
    """Call `loop`, which takes integers and contiguous arrays. `seconds` is about what plain Python would need."""
    global _interpreted_seconds
    with _lock:
        _interpreted_seconds += seconds
        if loop not in _compiled and _interpreted_seconds > _LOADING_SECONDS:
            # These loops read strangers' files, so every index is checked, though they keep in bounds by design.
            _compiled[loop] = compiled(loop, checked=True)
    if loop in _compiled:
        return _compiled[loop](*arguments)
    # Indexing a memoryview is quick, and gives Python's own integers.
    return loop(*(argument.data if isinstance(argument, np.ndarray) else argument for argument in arguments))


@functools.cache
def compiled(loop: Callable[..., Any], *, checked: bool = False) -> Callable[..., Any]:
    """The loop as machine code that other threads can run beside. With `checked`, a wrong index raises an error."""
    import numba

    try:
        return numba.njit(loop, nogil=True, boundscheck=checked, cache=True)
    except RuntimeError:  # There is no writable folder for the cache.
        return numba.njit(loop, nogil=True, boundscheck=checked)
