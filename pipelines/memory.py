"""Reusing memory, and recognising a lack of it, which native libraries report as many other errors."""

import errno
import re
import sys
from contextlib import suppress

from pipelines.errors import StegoError

if sys.platform != "win32":
    import resource  # Once memory has run out, it could not be loaded.

_LEAST_SPACE_FOR_THREADS = 2**30

# From OpenCV, C++ and Python's threads.
_CERTAIN = re.compile(r"Insufficient memory|bad_alloc|can't start new thread")
# From the system's loader and LiteRT, whose error may be empty. Without a memory limit these have other causes.
_LIKELY = re.compile(r"failed to map segment|cannot map zero-fill|cannot allocate memory|XNNPack delegate failed|^$")


def keep_freed_blocks() -> None:
    """Make glibc reuse the memory of freed arrays. Taking it from the system anew is up to a third of a command's time.

    glibc keeps blocks up to the largest size under 32 MiB that it has seen freed (see mallopt(3)), so it is shown one.
    """
    with suppress(MemoryError):
        bytes(31 * 2**20)  # Its pages are never touched.


def is_lack_of_memory(error: BaseException) -> bool:
    if isinstance(error, StegoError):  # Its text may hold a file's name, which proves nothing.
        return False
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    if isinstance(error, MemoryError) or _CERTAIN.search(str(error)):
        return True
    # Subclasses of RuntimeError are left out: click ends a command with them.
    is_native = isinstance(error, ImportError | OSError) or type(error) is RuntimeError
    return is_native and _is_limited() and bool(_LIKELY.search(str(error)))


def advice() -> str:
    way_out = "raise the limit that `ulimit` set" if _is_limited() else "close other programs"
    return f"Out of memory. Use a smaller image or {way_out}."


def has_room_for_threads() -> bool:
    """False under a low `ulimit -v`. There glibc may end the process when a new thread finds no address space."""
    if sys.platform == "win32":
        return True
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return limit == resource.RLIM_INFINITY or limit >= _LEAST_SPACE_FOR_THREADS


def _is_limited() -> bool:
    if sys.platform == "win32":
        return False
    limits = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)
