"""File names that come from someone else, made safe for this system."""

import itertools
import os
import re
import sys
from pathlib import Path

from pipelines.io import shell
from pipelines.terminal import UNSAFE

_MOST_BYTES = 255
_LONGEST_SUFFIX = 16
_DEVICES = r"CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[\d¹²³]"
# Separators, drives, streams, wildcards, the endings that Windows drops, and the start of a device's name.
_NOT_ON_WINDOWS = re.compile(rf'[<>:"\\|?*]|[. ]\Z|^(?=({_DEVICES}) *(\.|\Z))', re.IGNORECASE)


def free_name(folder: Path, wanted: str) -> str:
    """`wanted`, or the nearest name that this system allows and that nothing in `folder` has.

    The disk is asked, as only it knows which names it counts as one: many ignore case, and some the form of accents.
    """
    encoding = sys.getfilesystemencoding()
    name = UNSAFE.sub("_", wanted).encode(encoding, "replace").decode(encoding)
    stem, suffix = os.path.splitext(_allowed(name))
    if len(suffix) > _LONGEST_SUFFIX:
        stem, suffix = stem + suffix, ""

    def ending_in(ending: str) -> str:
        room = _MOST_BYTES - len(ending.encode(encoding))
        return _allowed(stem.encode(encoding)[:room].decode(encoding, "ignore") + ending)

    # After a few numbers, random marks: thousands of names that become one would otherwise take quadratic time.
    marks = itertools.chain(map(str, range(2, 10)), iter(lambda: os.urandom(4).hex(), None))
    endings = itertools.chain([suffix], (f" ({mark}){suffix}" for mark in marks))
    return next(name for name in map(ending_in, endings) if not os.path.lexists(folder / name))


def _allowed(name: str) -> str:
    return _NOT_ON_WINDOWS.sub("_", name) if shell.ON_WINDOWS else name
