"""What a Unix shell does to paths before a command sees them, and Windows leaves to the command."""

import glob
import os
from collections.abc import Iterable

from pipelines.io.files import StrPath

ON_WINDOWS = os.name == "nt"


def with_home(path: StrPath) -> StrPath:
    """The path with a leading `~` replaced by the user's folder."""
    return os.path.expanduser(path) if ON_WINDOWS else path


def with_wildcards(paths: Iterable[StrPath]) -> list[StrPath]:
    """The paths, with each pattern such as `*.png` replaced by its matches. An existing name is never a pattern."""
    found: list[StrPath] = []
    for path in paths:
        matches = sorted(glob.glob(os.fspath(path), recursive=True)) if ON_WINDOWS and not os.path.exists(path) else []
        found += matches or [path]
    return found
