"""Settings for the whole process, which a command may change and a library may not."""

import atexit
import gc
import logging
import os
import signal
import warnings

from pipelines import forking

_ON_ONE_IMAGE = ("demo", "encode", "decode", "capacity", "hide", "reveal")


def prepare(command: str | None) -> None:
    """Call this before the command imports NumPy."""
    # NumPy's BLAS would start a thread for each core on import, and nothing here needs them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pillow warns about oddities in users' files that are either harmless or reported as errors.
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    # SIGTERM cleans up and saves a checkpoint, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # These commands make little garbage, so collecting it would only slow their imports.
    if command in _ON_ONE_IMAGE:
        gc.set_threshold(100_000)
    forking.allow()
    # Python would end by searching every library's objects for garbage, which takes a fifth of a short command's time.
    atexit.register(gc.freeze)
