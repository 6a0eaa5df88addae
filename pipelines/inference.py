"""Running exported networks with LiteRT, on small batches or on an image of any size in tiles."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines import runs
from pipelines.parallel import core_count
from pipelines.terminal import silenced

_first_load = threading.Lock()
_announced = threading.Event()


class Network:
    """One exported network with one output. It loads on first use and may be shared between threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: dict[int, list[_Session]] = {}

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Inputs go in the alphabetical order of their names."""
        # A worker thread has siblings on the other cores already.
        threads = min(core_count(), 8) if threading.current_thread() is threading.main_thread() else 1
        idle = self._idle.setdefault(threads, [])
        try:
            session = idle.pop()
        except IndexError:
            session = self._load(threads, inputs)
        output = session.run(inputs)
        idle.append(session)
        return output

    def _load(self, threads: int, inputs: Sequence[NDArray[Any]]) -> "_Session":
        # XNNPACK announces itself on a process's first allocation.
        with _first_load, nullcontext() if _announced.is_set() else silenced():
            try:
                session = _Session(self._path.read_bytes(), threads)
                session.resize(inputs)
            except (OSError, ValueError, RuntimeError) as error:
                raise runs.damaged(self._path) from error
            _announced.set()
        return session


class _Session:
    def __init__(self, model: bytes, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=model, num_threads=threads)
        inputs = sorted(self._interpreter.get_input_details(), key=lambda details: details["name"])
        self._inputs = [details["index"] for details in inputs]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._shapes: list[tuple[int, ...]] = []

    def resize(self, inputs: Sequence[NDArray[Any]]) -> None:
        shapes = [array.shape for array in inputs]
        if shapes != self._shapes:
            for index, shape in zip(self._inputs, shapes, strict=True):
                self._interpreter.resize_tensor_input(index, shape)
            self._interpreter.allocate_tensors()
            self._shapes = shapes

    def run(self, inputs: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
        self.resize(inputs)
        for index, array in zip(self._inputs, inputs, strict=True):
            self._interpreter.tensor(index)()[...] = array
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output)


def map_tiles(
    function: Callable[..., NDArray[Any]], planes: Sequence[NDArray[Any]], *, radius: int, tile: int
) -> NDArray[np.uint8]:
    """Apply a size-keeping function of one window per plane to whole images, in bounded memory.

    Each tile is given `radius` pixels of its real surroundings, so a function that looks no further leaves no seams.
    """
    height, width = planes[0].shape[:2]
    result = np.empty(0, np.uint8)
    for top, left in itertools.product(range(0, height, tile), range(0, width, tile)):
        above, before = min(top, radius), min(left, radius)
        window = np.s_[top - above : top + tile + radius, left - before : left + tile + radius]
        output = function(*(plane[window] for plane in planes))
        if not result.size:
            result = np.empty((height, width, *output.shape[2:]), np.uint8)
        result[top : top + tile, left : left + tile] = output[above : above + tile, before : before + tile]
    return result
