"""Loops that run as plain Python while the work is small, and as machine code once that pays.

Numba makes the machine code. Loading Numba takes almost half a second, even to read its own cache, so on Linux `run`
stores the code itself and links it with llvmlite alone, in a tenth of that time.
"""

import ctypes
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

_LOADING_SECONDS = 0.05
_ENTRY = "stego_loop"
_CHECKSUM_BYTES = 32

_lock = threading.Lock()
_interpreted_seconds = 0.0
_compiled: dict[Callable[..., int], Callable[..., int]] = {}


def run(loop: Callable[..., int], *arguments: Any, seconds: float) -> int:
    """Call `loop`, which takes integers and contiguous arrays, of the same types each time, and allocates nothing.

    `seconds` is about what plain Python would need.
    """
    global _interpreted_seconds
    with _lock:
        _interpreted_seconds += seconds
        if loop not in _compiled and _interpreted_seconds > _LOADING_SECONDS:
            # These loops read strangers' files, so every index is checked, though they keep in bounds by design.
            _compiled[loop] = _stored(loop, _types(arguments)) or compiled(loop, checked=True)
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


def _types(arguments: Sequence[Any]) -> tuple[tuple[np.dtype[Any], int] | None, ...]:
    """Each array's element type and number of axes, and None for each integer."""
    return tuple((one.dtype, one.ndim) if isinstance(one, np.ndarray) else None for one in arguments)


def _stored(loop: Callable[..., int], types: tuple[Any, ...]) -> Callable[..., int] | None:
    """The loop from the machine code kept beside its module's bytecode. None where that cannot be done."""
    source = Path(loop.__code__.co_filename)
    folder = source.parent / "__pycache__"
    if sys.platform != "linux" or sys.maxsize < 2**32 or not source.is_file():
        return None
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # Numba's settings for code that is linked in memory.
    target = llvm.Target.from_default_triple()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    relocation = "static" if target.name.startswith("x86") else "default"
    machine = target.create_target_machine(**processor, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)

    # A loop's code holds the values of the constants that it names, which other modules may define.
    constants = [value for name in loop.__code__.co_names if isinstance(value := loop.__globals__.get(name), int)]
    settings = repr((types, constants, processor, llvm.llvm_version_info)).encode()
    origin = source.read_bytes() + Path(__file__).read_bytes() + settings
    file = folder / f"{source.stem}.{loop.__name__}.{processor['cpu']}.o"
    content = b""
    with suppress(OSError):
        content = file.read_bytes()
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != hashlib.sha256(origin + code).digest():  # It is missing, outdated or half written.
        if not os.access(folder if folder.exists() else source.parent, os.W_OK):
            return None
        if not (code := _object_code(loop, types, llvm, machine)):
            return None
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            file.write_bytes(hashlib.sha256(origin + code).digest() + code)

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return functools.partial(_call, engine, types)


def _object_code(loop: Callable[..., int], types: tuple[Any, ...], llvm: Any, machine: Any) -> bytes:
    """Empty if Numba's output is not what `_call` expects, or cannot run without Numba."""
    import numba

    signature = numba.int64(
        *(numba.types.Array(numba.from_dtype(kind[0]), kind[1], "C") if kind else numba.int64 for kind in types)
    )
    made = numba.njit(signature, boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)(loop)
    module = llvm.parse_assembly(made.inspect_llvm(signature.args))
    functions = [function for function in module.functions if not function.name.startswith("llvm.")]
    words = 2 + sum(5 + 2 * kind[1] if kind else 1 for kind in types)
    if len(functions) != 1 or len(list(functions[0].arguments)) != words:
        return b""
    if any(variable.is_declaration for variable in module.global_variables):
        return b""
    functions[0].name = _ENTRY
    return machine.emit_object(module)


def _call(engine: Any, types: tuple[Any, ...], *arguments: Any) -> int:
    """By Numba's convention: status = loop(&result, &exception, arguments...), with each array spelled out."""
    result, exception = ctypes.c_int64(), ctypes.c_void_p()
    words = [ctypes.addressof(result), ctypes.addressof(exception)]
    if _types(arguments) != types:
        raise TypeError("A compiled loop was called with other types than before.")
    for one in arguments:
        if not isinstance(one, np.ndarray):
            words.append(int(one))
        elif one.flags.c_contiguous:
            words += [0, 0, one.size, one.itemsize, one.ctypes.data, *one.shape, *one.strides]  # It has no owner.
        else:
            raise TypeError("A compiled loop takes only contiguous arrays.")
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * len(words))
    if prototype(engine.get_function_address(_ENTRY))(*words):
        raise IndexError("A compiled loop went out of bounds or divided by zero.")
    return result.value
