"""Running exported networks with LiteRT, which needs neither Keras nor TensorFlow."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.memory import is_lack_of_memory
from pipelines.parallel import free_cores
from pipelines.runs import run_folder
from pipelines.runs.quantising import with_8_bit_weights
from pipelines.terminal import silenced

_first_load = threading.Lock()
_announced = threading.Event()


class Network:
    """One exported network with one output. It loads on first use and may be shared between threads."""

    def __init__(self, run: run_folder.Run, name: str, channels: int | None = None, *, in_8_bits: str = "") -> None:
        """`channels` is how many the run's recipe says that the output has.

        Convolutions with `in_8_bits` in their name are made quicker and less exact.
        """
        self._in_8_bits = in_8_bits
        self._run, self._file, self._channels = run, run_folder.export_name(name), channels
        self._content: bytes | None = None
        self._idle: dict[int, list[_Session]] = {}

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Inputs go in the alphabetical order of their names."""
        threads = min(free_cores(), 8)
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
                self._content = self._content or self._read()
                session = _Session(self._content, threads)
                session.resize(inputs)
            except (OSError, ValueError, RuntimeError, IndexError) as error:
                if is_lack_of_memory(error):
                    raise MemoryError from error
                raise run_folder.damaged(self._run.folder / self._file) from error
            if self._channels not in (None, session.output_channels):
                raise run_folder.damaged(self._run.folder / self._file)
            _announced.set()
        return session

    def _read(self) -> bytes:
        content = self._run.read(self._file)
        if not self._in_8_bits:
            return content
        _Session(content, 1)  # LiteRT checks the file's structure, which the conversion takes on trust.
        return with_8_bit_weights(content, self._in_8_bits)


class _Session:
    def __init__(self, model: bytes, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=model, num_threads=threads)
        inputs = sorted(self._interpreter.get_input_details(), key=lambda details: details["name"])
        self._inputs = [details["index"] for details in inputs]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._shapes: list[tuple[int, ...]] = []

    @property
    def output_channels(self) -> int:
        return int(self._interpreter.get_output_details()[0]["shape"][-1])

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
