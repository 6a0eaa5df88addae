"""A run folder while it trains: the lock, and replacing a run so that a kill at any moment loses nothing.

A new run trains in its own folder. A run that replaces another trains in the subfolder `NEXT`. Writing its finished
config there is the one step that switches models, as `Run.open_model` then prefers it. Only after that are its files
copied up. The copying can be repeated, so the next training command completes it if it was cut short.
"""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pipelines.errors import StegoError
from pipelines.io import folders
from pipelines.io.files import write_bytes
from pipelines.runs import config as configs
from pipelines.runs import run_folder
from pipelines.runs.run_folder import CONFIG, EARLIER, NEXT, Run

_SCRATCH = ".stego-*"  # The lock, and drafts of files that a kill left behind.
_PROGRESS = (
    run_folder.CHECKPOINT,
    run_folder.SPLIT,
    run_folder.LOG,
    run_folder.CURVES,
    f"{run_folder.TENSORBOARD}/*{run_folder.EVENTS_SUFFIX}",
)


@dataclass(frozen=True)
class Kind:
    """A kind of run, with every file that only this kind writes. No other file is ever copied or removed."""

    name: str
    model_files: tuple[str, ...]  # Beside the weights.
    others: tuple[str, ...] = ()  # Reports, and parts that only some runs have.
    stages: "dict[str, Kind]" = field(default_factory=dict)  # Runs inside this one, by folder name.
    keeps_earlier: bool = False  # A hider does: its stegos can be read only by the model that wrote them.

    def model(self, folder: Path) -> list[Path]:
        """The model's files that exist, relative to the folder."""
        return _existing(folder, (run_folder.WEIGHTS, *self.model_files))

    def has_model(self, folder: Path) -> bool:
        return len(self.model(folder)) > len(self.model_files)

    def progress(self, folder: Path) -> list[Path]:
        """Likewise, the files that training goes on from."""
        inner = [
            name / file
            for name, stage in self.stages.items()
            for file in (*stage.files(folder / name), *_existing(folder / name, [CONFIG]))
        ]
        return _existing(folder, _PROGRESS) + inner

    def files(self, folder: Path) -> list[Path]:
        """Likewise, all but the config and the earlier models."""
        return self.model(folder) + self.progress(folder) + _existing(folder, self.others)


def claimed(folder: Path) -> contextlib.AbstractContextManager[None]:
    """`folders.claimed`, for a path that can be a run's."""
    if folder.exists() and not folder.is_dir():
        raise _not_a_run(folder)
    _refuse_links(folder, [])
    return folders.claimed(folder)


def was_started(folder: Path) -> bool:
    """Whether a killed training command has left its lock file."""
    return (folder / folders.LOCK).exists()


def holds_run(folder: Path, kind: Kind) -> bool:
    """True for a run of this kind, even a damaged one, and False for an empty folder. Anything else is refused."""
    if all(path.match(_SCRATCH) for path in folder.iterdir()):
        return False
    found = None
    if (folder / CONFIG).is_file():
        found = configs.kind_in(run_folder.read_file(folder / CONFIG, configs.MAX_BYTES))
    if found is None and not kind.has_model(folder):
        raise _not_a_run(folder)
    run_folder.check_kind(folder, found or kind.name, kind.name)
    for place in (folder, folder / NEXT, *_earlier_folders(folder)):
        _refuse_links(folder, [(place / file).relative_to(folder) for file in (*kind.files(place), Path(CONFIG))])
    return True


def start_replacement(folder: Path, kind: Kind, *, resumed: bool) -> Path:
    """Return the folder in which the replacement trains: empty or, if `resumed`, with a copy of the run's progress."""
    _remove_run(folder / NEXT, kind)
    (folder / NEXT).mkdir(exist_ok=True)
    if resumed:
        _copy(folder, folder / NEXT, kind.progress(folder))
    return folder / NEXT


def keep_earlier(old: Run, kind: Kind, number: int) -> None:
    """Copy a run's present model to its earlier ones."""
    target = old.folder / EARLIER / str(number)
    _remove_run(target, kind)
    target.mkdir(parents=True, exist_ok=True)
    _copy(old.folder, target, kind.model(old.folder))
    kept = Run(target, old.config.copy())
    kept.update(earlier=0)
    kept.save_config()


def promote(folder: Path, kind: Kind) -> None:
    """Move a finished replacement, if there is one, into the run's own folder."""
    new = run_folder.finished_replacement(folder, kind.name)
    if new is None:
        return
    holds_run(folder, kind)
    files = kind.files(new.folder)
    _remove(folder, set(kind.files(folder)) - set(files))
    for earlier in _earlier_folders(folder):
        if int(earlier.name) > new.config.get("earlier", 0):
            _remove_run(earlier, kind)
    folders.remove_if_empty(folder / EARLIER)
    _copy(new.folder, folder, [*files, Path(CONFIG)])
    _remove_run(new.folder, kind)


def _earlier_folders(folder: Path) -> list[Path]:
    return [path for path in (folder / EARLIER).glob("*") if path.name.isdecimal()]


def _existing(folder: Path, patterns: Iterable[str]) -> list[Path]:
    found = [path for pattern in patterns for path in (folder.glob(pattern) if "*" in pattern else [folder / pattern])]
    return [path.relative_to(folder) for path in found if path.exists() or path.is_symlink()]


def _copy(source: Path, target: Path, files: Iterable[Path]) -> None:
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(target / file, run_folder.read_file(source / file))


def _remove_run(folder: Path, kind: Kind) -> None:
    # The config goes first, so that what a kill leaves is not taken for a run.
    _remove(folder, [Path(CONFIG), *kind.files(folder)])
    folders.remove_if_empty(folder)


def _remove(folder: Path, files: Iterable[Path]) -> None:
    """Remove the files, and the subfolders that this empties."""
    for file in files:
        (folder / file).unlink(missing_ok=True)
        for parent in file.parents[:-1]:
            folders.remove_if_empty(folder / parent)


def _refuse_links(folder: Path, files: Iterable[Path]) -> None:
    """Writing through a link in someone else's run could replace any of the user's files."""
    for file in (*files, Path(run_folder.TENSORBOARD), Path(EARLIER)):
        for path in (folder / part for part in (file, *file.parents[:-1])):
            if path.is_symlink():
                raise StegoError(f"{path} is a link. Remove it: training never writes through links.")


def _not_a_run(folder: Path) -> StegoError:
    return StegoError(f"{folder} exists and is not a run. Choose a new or empty folder.")
