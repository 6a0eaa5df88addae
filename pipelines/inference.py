"""Running exported networks with LiteRT, on small batches or on an image of any size in tiles."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines import runs
from pipelines.terminal import silenced

# Also guards descriptor 2, which `silenced` swaps for the whole process.
_LOADING = threading.Lock()


class Network:
    """One exported network with one output. It loads on first use and may be shared between threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._interpreter: Any = None
        self._shapes: list[tuple[int, ...]] = []

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Inputs go in the alphabetical order of their names."""
        with self._lock:
            shapes = [array.shape for array in inputs]
            if self._interpreter is None:
                with _LOADING, silenced():  # XNNPACK announces itself on the first allocation.
                    self._load(shapes)
            elif shapes != self._shapes:
                self._resize(self._interpreter, shapes)
            for index, array in zip(self._inputs, inputs, strict=True):
                self._interpreter.tensor(index)()[...] = array
            self._interpreter.invoke()
            return self._interpreter.get_tensor(self._output)

    def _load(self, shapes: list[tuple[int, ...]]) -> None:
        from ai_edge_litert.interpreter import Interpreter

        try:
            interpreter = Interpreter(model_content=self._path.read_bytes(), num_threads=min(os.cpu_count() or 1, 8))
            inputs = sorted(interpreter.get_input_details(), key=lambda details: details["name"])
            self._inputs = [details["index"] for details in inputs]
            self._output = interpreter.get_output_details()[0]["index"]
            self._resize(interpreter, shapes)
        except (OSError, ValueError, RuntimeError) as error:
            raise runs.damaged(self._path) from error
        self._interpreter = interpreter

    def _resize(self, interpreter: Any, shapes: list[tuple[int, ...]]) -> None:
        self._shapes = []
        for index, shape in zip(self._inputs, shapes, strict=True):
            interpreter.resize_tensor_input(index, shape)
        interpreter.allocate_tensors()
        self._shapes = shapes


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
