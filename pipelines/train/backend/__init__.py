"""Starting Keras, and all that differs between its backends: one module for each, with the same functions."""

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from pipelines.data.batches import Batches, Cropper
from pipelines.errors import StegoError
from pipelines.parallel import core_count
from pipelines.terminal import silenced
from pipelines.train.options import TrainingOptions

_VARIABLE = "KERAS_BACKEND"
# In order of preference, each with the least caps on data and on address space under which it can train, in MiB.
_BACKENDS = {"tensorflow": (512, 2048), "torch": (448, 1152)}
_SETTINGS = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last", "dtype_policy": "float32"}


class Backend(Protocol):
    CAN_EXPORT: bool

    def gpu_name(self) -> str | None:
        """The first GPU's name, or None without one."""

    def batches(self, cropper: Cropper, size: int, seed: int, options: TrainingOptions) -> Batches:
        """This worker's endless stream of batches."""

    def descend(self, optimizer: Any, weights: Sequence[Any], objective: Callable[[], tuple[Any, Any]]) -> Any:
        """Apply the gradient of the first thing that `objective` returns, and return the second."""

    def compiled(self, step: Callable[..., Any], *, xla: bool) -> Callable[..., Any]:
        """`step` as it runs fastest. On several replicas it returns their mean."""

    def fused(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """One call that runs a compiled `step` on each row of its inputs in turn, and stacks the results."""

    def export(self, model: Any) -> bytes:
        """A LiteRT file with built-in operators only, and with batch, height and width left free."""

    def is_out_of_memory(self, error: Exception) -> bool: ...


@functools.cache
def current() -> Backend:
    """Import Keras, without its backend's start-up noise, and return that backend's module."""
    name = sys.modules["keras"].backend.backend() if "keras" in sys.modules else os.environ.get(_VARIABLE)
    # The backend in a user's keras.json is meant for other programs, and is passed over.
    name = name or next(filter(importlib.util.find_spec, _BACKENDS), "tensorflow")
    if name not in _BACKENDS:
        raise StegoError(f"Training cannot use Keras's {name} backend. Set {_VARIABLE} to {' or '.join(_BACKENDS)}.")
    if not importlib.util.find_spec(name):
        raise StegoError(f"Training needs {name}, which is not installed. Install it, or change {_VARIABLE}.")
    _check_memory_caps(name)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # TensorFlow would take all of every GPU's memory.
    unset = not os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = name
    try:
        with silenced():
            importlib.import_module("keras")
            return cast(Backend, importlib.import_module(f"{__name__}.on_{name}"))
    except ValueError as error:
        raise StegoError(f"Keras cannot start. Mend or remove its keras.json: {error}") from error
    finally:
        if unset:
            del os.environ[_VARIABLE]


@functools.cache
def gpu_name() -> str | None:
    with silenced():
        return current().gpu_name()


def has_fast_bfloat16() -> bool:
    """Whether training runs under Linux on a CPU with instructions for bfloat16. Without them it is slower."""
    cpu = Path("/proc/cpuinfo")
    return current().CAN_EXPORT and gpu_name() is None and cpu.exists() and "avx512_bf16" in cpu.read_text()


def start() -> str:
    """Import Keras, and describe the device that will train."""
    device = f"CPU (cores: {core_count()})" if gpu_name() is None else f"GPU ({gpu_name()})"
    import keras

    return f"{device}, Keras {keras.__version__} on {keras.backend.backend()}"


@contextlib.contextmanager
def running() -> Iterator[None]:
    """Keras as the networks expect it, whatever the user has set, and with a lack of memory as a plain error."""
    backend = current()
    from keras import config

    theirs = {name: getattr(config, name)() for name in _SETTINGS}
    try:
        for name, value in _SETTINGS.items():
            getattr(config, f"set_{name}")(value)
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or backend.is_out_of_memory(error):
            raise StegoError("Out of memory while training. Pass --resume with a smaller --batch-size.") from error
        raise
    finally:
        for name, value in theirs.items():
            getattr(config, f"set_{name}")(value)


def _check_memory_caps(name: str) -> None:
    """Under a low `ulimit`, native libraries end the process or blame a missing file while they load."""
    if sys.platform == "win32":
        return
    import resource

    for flag, limit, least in zip("dv", (resource.RLIMIT_DATA, resource.RLIMIT_AS), _BACKENDS[name], strict=True):
        cap = resource.getrlimit(limit)[0] // 2**20
        if 0 <= cap < least:
            raise StegoError(
                f"Out of memory: `ulimit -{flag}` allows {cap} MiB, and training needs over {least}. Raise the limit."
            )
