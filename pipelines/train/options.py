"""The options that every training command shares."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from pipelines.errors import StegoError, wrong_type

_NAMES = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}


@dataclass(frozen=True)
class TrainingOptions:
    """Training stops at `steps` or after `minutes`, whichever comes first; with neither, at the preset's budget."""

    steps: int | None = None
    minutes: float | None = None
    seed: int | None = None
    coworkers: int = 4
    buffer: int = 8
    resume: bool = False
    force: bool = False
    batch_size: int | None = None

    def __post_init__(self) -> None:
        counts = {"steps": int, "minutes": float, "coworkers": int, "buffer": int, "batch_size": int}
        for name, kind in (counts | {"seed": int, "resume": bool, "force": bool}).items():
            value = typed(name, getattr(self, name), kind)
            object.__setattr__(self, name, getattr(TrainingOptions, name) if value is None else value)
            if name in counts and value is not None and not 0 < value < math.inf:
                raise StegoError(f"--{name.replace('_', '-')} must be above zero.")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise StegoError(f"--seed must be from 0 to {2**31 - 1}.")


def typed(name: str, value: Any, kind: type) -> Any:
    """An optional argument as a plain int, float, bool or str, which JSON can store. NumPy's numbers count too."""
    if value is None:
        return None
    accepted: Any = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        raise wrong_type(name, value, _NAMES[kind])
    return kind(value)
