"""Stand-ins for `compiling.run`. Numba cannot compile a loop that atheris has altered, so they load a plain copy."""

import functools
import runpy

import numpy as np

from pipelines.compiling import run


@functools.cache
def _without_tracing(loop):
    return runpy.run_path(loop.__code__.co_filename)[loop.__name__]


def compiled(loop, *arguments, seconds):
    return run(_without_tracing(loop), *arguments, seconds=1)


def both_ways(loop, *arguments, seconds):
    """As plain Python, which shows the fuzzer its branches, and as the machine code, which checks every index."""
    copies = [one.copy() if isinstance(one, np.ndarray) else one for one in arguments]
    result = compiled(loop, *arguments, seconds=seconds)
    if seconds < 0.005:
        assert result == loop(*(one.data if isinstance(one, np.ndarray) else one for one in copies))
        assert all(map(np.array_equal, copies, arguments))
    return result
