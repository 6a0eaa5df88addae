"""Outputs that appear whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pipelines.errors import StegoError

StrPath: TypeAlias = str | os.PathLike[str]

_OPEN_FILES = "/proc/self/fd"


def check_output(path: StrPath, *, force: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that cannot or must not be written, before any work is spent on it."""
    path = Path(path)
    if not path.parent.is_dir():
        raise StegoError(f"The folder {path.parent} does not exist. Create it or choose another output.")
    if not path.exists():
        return
    if not path.is_file():
        raise StegoError(f"{path} is not a regular file. Choose a file name for the output.")
    if any(
        isinstance(source, str | os.PathLike) and Path(source).exists() and path.samefile(source) for source in inputs
    ):
        raise StegoError(f"{path} is also an input. Choose another output name.")
    if not force:
        raise StegoError(f"{path} already exists. Choose another name or pass --force.")


def draft_of(path: Path) -> Path:
    return path.with_name(f".stego-{os.urandom(6).hex()}.part")


def _open_draft(draft: Path, mode: int) -> int:
    """Where the system allows, the file has no name yet, so not even a kill can leave part of it behind."""
    try:
        os.stat(_OPEN_FILES)
        return os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    except (AttributeError, OSError):
        return os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode)


@contextmanager
def atomic_write(path: StrPath, *, private: bool = False, sync: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. Only its owner can read a private one.

    Waiting for the disk is slow, so scratch files and those of an `atomic_folder` go without `sync`.
    """
    target = Path(os.path.realpath(path))
    draft = draft_of(target)
    kept_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() and not private else None
    try:
        with open(_open_draft(draft, 0o600 if private or kept_mode else 0o666), "wb") as file:
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
            if not draft.exists():
                # With a folder's descriptor, Python calls linkat, which follows the link to the open file.
                os.link(f"{_OPEN_FILES}/{file.fileno()}", draft, src_dir_fd=file.fileno())
        if kept_mode:
            draft.chmod(kept_mode)
        draft.replace(target)
    except OSError as error:
        raise StegoError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_bytes(path: StrPath, content: bytes, *, private: bool = False) -> None:
    with atomic_write(path, private=private) as file:
        file.write(content)
