"""Which files play which part in a run, stored so that a resumed run is never tested on what it trained on.

Files are recognised by their content, so the data may be moved or renamed between two sittings.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pipelines.io.files import write_bytes
from pipelines.parallel import map_on_all_cores
from pipelines.runs import run_folder
from pipelines.terminal import notices

# By the part's name, its entries. An entry is one image, or a cover and its stego.
Parts = Mapping[str, Sequence[tuple[Path, ...]]]

_MOST_NAMED = 20


@dataclass(frozen=True)
class _File:
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class StoredSplit:
    directory: str  # Where the run was started: its relative paths begin here.
    parts: dict[str, list[list[_File]]]

    @classmethod
    def of(cls, parts: Parts) -> "StoredSplit":
        known = _described({file for entries in parts.values() for entry in entries for file in entry})
        described = {
            name: [[known[file] for file in entry] for entry in entries if all(file in known for file in entry)]
            for name, entries in parts.items()
        }
        return cls(os.getcwd(), described)

    @classmethod
    def load(cls, folder: Path) -> "StoredSplit | None":
        """None for a run that has stored no split."""
        path = folder / run_folder.SPLIT
        if not path.exists():
            return None
        try:
            stored = json.loads(run_folder.read_file(path))
            parts = {
                name: [
                    [_File(str(file["path"]), int(file["size"]), str(file["sha256"])) for file in e] for e in entries
                ]
                for name, entries in stored["parts"].items()
            }
            return cls(os.fspath(stored["directory"]), parts)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise run_folder.damaged(path) from error

    def save(self, folder: Path) -> None:
        write_bytes(folder / run_folder.SPLIT, json.dumps(asdict(self)).encode())

    def among(self, names: Iterable[str], candidates: Iterable[Path]) -> set[Path]:
        """The candidates that have the content of a file in the named parts."""
        digests = {file.sha256 for name in names for entry in self.parts.get(name, ()) for file in entry}
        return {path for path, file in _described(candidates).items() if file.sha256 in digests}

    def find(self, candidates: Iterable[Path]) -> tuple[Parts, set[Path]]:
        """The parts as they are found among `candidates`, and every candidate that is one of their files or a copy.

        An entry with a file that is gone or changed is named and left out.
        """
        wanted = {file.sha256: file for entries in self.parts.values() for entry in entries for file in entry}
        sizes = {file.size for file in wanted.values()}
        described = _described(path for path in candidates if path.is_file() and path.stat().st_size in sizes)
        matches = {path: file.sha256 for path, file in described.items() if file.sha256 in wanted}
        found = {digest: path for path, digest in matches.items()}
        lost = [file.path for digest, file in wanted.items() if digest not in found]
        for path in lost[:_MOST_NAMED]:
            notices.warning("Left out %s: it is gone or has changed since the run began.", path)
        if len(lost) > _MOST_NAMED:
            notices.warning("Left out %d more files that are gone or have changed.", len(lost) - _MOST_NAMED)
        parts = {
            name: [tuple(found[file.sha256] for file in e) for e in entries if all(file.sha256 in found for file in e)]
            for name, entries in self.parts.items()
        }
        return parts, set(matches)


def _described(paths: Iterable[Path]) -> dict[Path, _File]:
    """Unreadable files are left out. Training names them when it meets them."""

    def describe(path: Path) -> _File | None:
        try:
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return _File(str(path), file.tell(), digest)
        except OSError:
            return None

    listed = [path for path in paths if path.is_file()]
    return {path: file for path, file in zip(listed, map_on_all_cores(describe, listed), strict=True) if file}
