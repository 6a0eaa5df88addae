"""Folders of outputs that appear whole or not at all, and never at the price of someone else's files."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pipelines.errors import StegoError
from pipelines.io.files import StrPath, draft_of, publish_new, writing

_SYNCED_AT_ONCE = 32  # A disk commits many files in the time of one.
_WORKSPACE = ".stego-draft"
LOCK = ".stego-lock"


@contextmanager
def atomic_folder(path: StrPath, mode: int = 0o777) -> Iterator[Path]:
    """A new folder that appears at `path` only if the block ends well. It never replaces one that holds anything."""
    target = Path(os.path.realpath(path))
    draft = draft_of(target)
    with writing(path):
        draft.mkdir(mode, parents=True)
    try:
        yield draft
        with writing(path):
            _synced_files(draft)
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def adding_to(path: StrPath) -> Iterator[Path]:
    """A private draft whose entries move into the folder at `path` if the block ends well: all of them or none.

    The folder is created if need be. Nothing in it is replaced or entered, so no link there is ever followed.
    """
    folder = Path(path)
    with writing(path):
        if not folder.exists():
            with atomic_folder(folder, 0o700) as draft:
                yield draft
            return
        (draft := draft_of(folder / "draft")).mkdir(0o700)
        try:
            yield draft
            _synced_files(draft)
            with ExitStack() as undo:
                for entry in sorted(draft.iterdir()):
                    check_vacant(folder, Path(entry.name), "is in the way")
                    if entry.is_dir():
                        _move(entry, folder / entry.name, undo)
                    else:
                        undo.callback(_remove_if_same, folder / entry.name, entry.stat())
                        publish_new(entry, folder / entry.name)
                undo.pop_all()
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other commands out of `folder`. It is created if need be, and then removed again if it stays empty.

    The system releases the lock when its process ends, however that happens.
    """
    from filelock import FileLock, Timeout

    if (folder / LOCK).is_symlink():
        raise StegoError(f"{folder / LOCK} is a link. Remove it: stego never writes through links.")
    with ExitStack() as stack:
        with writing(folder):
            for missing in reversed([part for part in (folder, *folder.parents) if not part.exists()]):
                missing.mkdir(exist_ok=True)
                stack.callback(remove_if_empty, missing)
            try:
                stack.enter_context(FileLock(folder / LOCK, blocking=False))
            except Timeout:
                raise StegoError(
                    f"Another command is writing {folder}. Wait for it or choose another folder."
                ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove it yet, and filelock does it there.
                (folder / LOCK).unlink()


@contextmanager
def replacing(folder: Path, index: str) -> Iterator["Replacement"]:
    """Files to be swapped into a `claimed` folder. `index` names the file that lists the others."""
    workspace = folder / _WORKSPACE
    shutil.rmtree(workspace, ignore_errors=True)  # Left by a command that was killed.
    with writing(folder):
        replacement = Replacement(folder, workspace, Path(index))
    try:
        yield replacement
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


class Replacement:
    """The folder itself stays, with its mode and all other files, so it may be the current one or a mount point."""

    def __init__(self, folder: Path, workspace: Path, index: Path) -> None:
        self._folder, self._index = folder, index
        self.draft, self._retired = workspace / "new", workspace / "old"
        self.draft.mkdir(parents=True)

    def publish(self, old: Sequence[Path]) -> None:
        """Put the draft's files in the place of `old`, which are relative to the folder. A failure undoes it all.

        The indexes are swapped halfway, so that even after a kill the folder's index lists all its files that are ours.
        """
        folder = self._folder
        with writing(folder), ExitStack() as undo:
            new = sorted(_synced_files(self.draft), key=lambda name: name != self._index)
            for name in sorted(old, key=lambda name: name == self._index):
                _move(folder / name, self._retired / name, undo)
            for name in new:
                check_vacant(folder, name)
                _move(self.draft / name, folder / name, undo)
            undo.pop_all()
        for part in sorted({part for name in old for part in name.parents[:-1]}, reverse=True):
            remove_if_empty(folder / part)


def check_vacant(folder: Path, name: Path, cause: str = "is in the way, and stego did not write it") -> None:
    """Refuse a name that is taken, or that would lead through a link."""
    for part in (name, *name.parents[:-1]):
        path = folder / part
        if path.is_symlink() or (path.exists() and (part == name or not path.is_dir())):
            raise StegoError(f"{path} {cause}. Move it or choose another folder.")


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    def move_back() -> None:
        if not source.exists() and target.exists():
            target.rename(source)

    for missing in reversed([part for part in target.parents if not part.exists()]):
        missing.mkdir()
        undo.callback(remove_if_empty, missing)
    undo.callback(move_back)  # Before the move, as Ctrl-C can come between the two.
    source.rename(target)


def _remove_if_same(path: Path, ours: os.stat_result) -> None:
    with suppress(OSError):
        if os.path.samestat(path.lstat(), ours):
            path.unlink()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _synced_files(folder: Path) -> list[Path]:
    """Wait until all files are on the disk, and give their names relative to the folder."""
    from concurrent.futures import ThreadPoolExecutor

    def sync(path: Path) -> Path:
        with open(path, "r+b") as file:
            os.fsync(file.fileno())
        return path.relative_to(folder)

    with ThreadPoolExecutor(_SYNCED_AT_ONCE) as pool:
        return list(pool.map(sync, filter(Path.is_file, folder.rglob("*"))))
