"""Folders of outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipelines.io.files import StrPath, draft_of

_SYNCED_AT_ONCE = 32  # A disk commits many files in the time of one.


def _sync(path: Path) -> None:
    with open(path, "r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """A folder that takes the place of `path`, and of all it held, only if the block ends well."""
    from concurrent.futures import ThreadPoolExecutor

    target = Path(os.path.realpath(path))
    draft, old = draft_of(target), draft_of(target)
    draft.mkdir(parents=True)
    try:
        yield draft
        with ThreadPoolExecutor(_SYNCED_AT_ONCE) as pool:
            list(pool.map(_sync, filter(Path.is_file, draft.rglob("*"))))
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
        shutil.rmtree(draft, ignore_errors=True)
