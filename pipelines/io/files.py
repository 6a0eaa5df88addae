"""Outputs that appear whole or not at all."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pipelines.errors import StegoError, check_flags

StrPath: TypeAlias = str | os.PathLike[str]

_OPEN_FILES = "/proc/self/fd"
_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+(?:/task/\d+)?)/fd/(\d+)")
_MOST_LINKS = 40


def check_output(path: StrPath, *, force: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that cannot or must not be written, before any work is spent on it."""
    check_flags(force=force)
    path = Path(path)
    if descriptor_of(path) is not None:
        return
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
        raise _exists(path)


def descriptor_of(path: StrPath) -> int | None:
    """The number of the open stream that a name such as /dev/stdout or /dev/fd/3 stands for, if it is one."""
    name = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(name))
        if match := _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(name))):
            return int(match[1])
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def draft_of(path: Path) -> Path:
    """A fresh hidden name beside `path`, for its content while that is unfinished."""
    return path.with_name(f".stego-{os.urandom(6).hex()}.part")


@contextmanager
def atomic_write(
    path: StrPath, *, private: bool = False, sync: bool = True, replace: bool = True
) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` only if the block ends without an error.

    `private`: only its owner can read it. `sync`: wait until it is on the disk, which scratch files can do without.
    Without `replace`, a file that is at `path` by then is kept, and `StegoError` is raised.
    A name such as /dev/stdout is written to directly, since the file behind it is not ours to replace.
    """
    with writing(path):
        descriptor = descriptor_of(path)
        try:
            with (
                _drafted(Path(os.path.realpath(path)), private, sync, replace)
                if descriptor is None
                else open(descriptor, "wb", closefd=False)
            ) as file:
                yield file
        except FileExistsError as error:
            raise _exists(path) from error


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Turn the system's errors into one line that names the output."""
    try:
        yield
    except OSError as error:
        raise StegoError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_bytes(path: StrPath, content: bytes | memoryview, *, private: bool = False, replace: bool = True) -> None:
    with atomic_write(path, private=private, replace=replace) as file:
        file.write(content)


def _exists(path: StrPath) -> StegoError:
    return StegoError(f"{path} already exists. Choose another name or pass --force.")


@contextmanager
def _drafted(target: Path, private: bool, sync: bool, replace: bool) -> Iterator[BinaryIO]:
    draft = draft_of(target)
    kept_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() and not private else None
    mode = 0o600 if private or kept_mode else 0o666
    try:
        with open(_open_draft(draft, mode), "r+b") as file:
            yield file
            _flush(file, sync)
            if not draft.exists():
                _give_name(file, draft, mode, sync)
        if kept_mode:
            with suppress(OSError):  # FAT and many network shares have no permissions to keep.
                draft.chmod(kept_mode)
        if replace:
            draft.replace(target)
        else:
            publish_new(draft, target)
    finally:
        if draft.exists():
            draft.unlink()


def create(path: Path, mode: int) -> int:
    """The descriptor of a new file. Raises `FileExistsError` if the name is taken, even by a broken link."""
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR | getattr(os, "O_BINARY", 0), mode)


def _open_draft(draft: Path, mode: int) -> int:
    """Where the system allows, the file has no name yet, so not even a kill can leave part of it behind."""
    try:
        os.stat(_OPEN_FILES)
        return os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, mode)
    except (AttributeError, OSError):
        return create(draft, mode)


def _flush(file: BinaryIO, sync: bool) -> None:
    file.flush()
    if sync:
        os.fsync(file.fileno())


def _give_name(nameless: BinaryIO, draft: Path, mode: int, sync: bool) -> None:
    try:
        # With a folder's descriptor, Python calls linkat, which follows the link to the open file.
        os.link(f"{_OPEN_FILES}/{nameless.fileno()}", draft, src_dir_fd=nameless.fileno())
    except OSError:  # Hard links are not allowed here.
        import shutil

        with open(create(draft, mode), "wb") as copy:
            nameless.seek(0)
            shutil.copyfileobj(nameless, copy)
            _flush(copy, sync)


def publish_new(draft: Path, target: Path) -> None:
    """Raises `FileExistsError` if the name is taken. Of several writers at once, exactly one succeeds."""
    try:
        os.link(draft, target)
    except FileExistsError:
        raise
    except OSError:  # Without hard links, claim the name with an empty file, and then move the draft over that.
        os.close(create(target, 0o600))
        try:
            draft.replace(target)
        finally:
            if draft.exists():
                target.unlink()
