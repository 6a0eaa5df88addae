"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pipelines.errors import StegoError

StrPath: TypeAlias = str | os.PathLike[str]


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


def _draft_of(path: Path) -> Path:
    return path.with_name(f".stego-{os.urandom(6).hex()}.part")


@contextmanager
def atomic_write(path: StrPath, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. Only its owner can read a private one."""
    target = Path(os.path.realpath(path))
    draft = _draft_of(target)
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists() and not private:
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise StegoError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_bytes(path: StrPath, content: bytes, *, private: bool = False) -> None:
    with atomic_write(path, private=private) as file:
        file.write(content)


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """A folder that takes the place of `path`, and of all it held, only if the block ends well."""
    target = Path(os.path.realpath(path))
    draft, old = _draft_of(target), _draft_of(target)
    draft.mkdir(parents=True)
    try:
        yield draft
        if target.exists():
            target.rename(old)
        draft.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
