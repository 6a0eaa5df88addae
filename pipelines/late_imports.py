"""Public names of a package that are imported on first use, so that a command loads only its own part."""

import importlib
import sys
from collections.abc import Callable, Mapping


def late_names(package: str, modules: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`, given the module that defines each name."""

    def attribute(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name]), name)

    return attribute, lambda: sorted({*vars(sys.modules[package]), *modules})
