"""A run folder: a JSON config, weights as plain arrays, and exported networks. Nothing in it is code."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar, Unpack

import numpy as np

from pipelines.errors import DamagedRunError, StegoError
from pipelines.io.files import StrPath, write_bytes
from pipelines.runs import config as configs
from pipelines.runs.config import Config, Sections

CONFIG = configs.FILE
WEIGHTS = "weights.npz"
CHECKPOINT = "checkpoint.npz"
LOG = "log.csv"
CURVES = "curves.png"
TENSORBOARD = "tensorboard"
# These carry our name, so that they cannot be taken for a user's own files in the folder.
EVENTS_SUFFIX = ".stego"
SPLIT = "stego-split.json"
NEXT = "stego-next"  # Where a replacement for the run trains.
EARLIER = "stego-earlier"  # The models that the run had before each --resume, numbered from 1.

MAX_FILE_BYTES = 256 * 2**20  # Also for a file of arrays once unpacked. Full SRNet's checkpoint is 55 MiB.
_UNREADABLE_ARRAYS = (
    ValueError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    MemoryError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

R = TypeVar("R")


@dataclass(frozen=True)
class Run:
    """A run's folder and config. Read `config` as a dict; change it only through `update`."""

    folder: Path
    config: Config

    @classmethod
    def open(cls, folder: StrPath, kind: str, *, edited: bool = False) -> "Run":
        """The run as it stands, finished or not. `edited` accepts a config that fails its checksum."""
        path = Path(folder) / CONFIG
        if not path.is_file():
            raise StegoError(f"{folder} is not a run folder: it has no {CONFIG}. `stego train-{kind}` makes one.")
        try:
            config = configs.from_bytes(read_file(path, configs.MAX_BYTES), folder)
        except configs.DamagedError as error:
            raise _unusable_config(path) from error
        if not (edited or configs.is_unedited(config)):
            raise damaged(path)
        check_kind(folder, config["kind"], kind)
        return cls(Path(folder), config)

    @classmethod
    def open_model(cls, folder: StrPath, kind: str) -> "Run":
        """The finished run whose model is to be used."""
        run = finished_replacement(Path(folder), kind) or cls.open(folder, kind)
        if not run.finished:
            where = " on the TensorFlow backend" if "result" in run.config else ""
            raise StegoError(f"{folder} is not finished. Run `stego train-{kind}` with --resume{where}.")
        return run

    @property
    def finished(self) -> bool:
        return configs.is_finished(self.config)

    def earlier(self) -> Iterator["Run"]:
        """The models that this run had before it was resumed, newest first."""
        root = self.folder.parent if self.folder.name == NEXT else self.folder
        for number in range(self.config.get("earlier", 0), 0, -1):
            folder = root / EARLIER / str(number)
            if folder.is_dir():  # A copy of a run may leave them out.
                yield Run.open(folder, self.config["kind"])

    def recipe(self, recipe_type: type[R]) -> R:
        try:
            return recipe_type(**self.config["recipe"])
        except (TypeError, StegoError) as error:
            raise _unusable_config(self.folder / CONFIG) from error

    def update(self, **sections: Unpack[Sections]) -> None:
        """Replace sections of the config, in memory until `save_config`."""
        configs.update(self.config, **sections)

    def save_config(self) -> None:
        write_bytes(self.folder / CONFIG, configs.to_bytes(self.config))

    def read(self, name: str) -> bytes:
        """A file's content, checked against its checksum if the config has one."""
        content = read_file(self.folder / name)
        if not configs.matches_file(self.config, name, content):
            raise damaged(self.folder / name)
        return content

    def save(self, name: str, content: bytes) -> None:
        """Write a file of the model and note its checksum, which the next `save_config` stores."""
        write_bytes(self.folder / name, content)
        configs.record_file(self.config, name, content)

    def save_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        self.save(name, packed(arrays))

    def load_arrays(self, name: str) -> dict[str, Any]:
        try:
            content = io.BytesIO(self.read(name))
            with zipfile.ZipFile(content) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                    raise _too_large(self.folder / name, MAX_FILE_BYTES)
            content.seek(0)
            with np.load(content, allow_pickle=False) as arrays:
                return {key: np.asarray(value) for key, value in arrays.items()}
        except _UNREADABLE_ARRAYS as error:
            raise damaged(self.folder / name) from error


def finished_replacement(folder: Path, kind: str) -> Run | None:
    """A whole replacement that has not yet been moved into `folder`. From the moment it is whole, it is the run."""
    with contextlib.suppress(StegoError):
        if (run := Run.open(folder / NEXT, kind)).finished:
            return run
    return None


def export_name(network: str) -> str:
    return f"{network}.tflite"


def packed(arrays: Mapping[str, Any]) -> bytes:
    """The content of an `.npz` file."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if not path.is_file():
        raise damaged(path)
    if path.stat().st_size > limit:
        raise _too_large(path, limit)
    return path.read_bytes()


def check_kind(folder: StrPath, found: str, wanted: str) -> None:
    if found != wanted:
        raise StegoError(f"{folder} is a {found} run. This needs one from `stego train-{wanted}`.")


def damaged(path: Path) -> StegoError:
    return DamagedRunError(f"{path} is missing or damaged. Copy the run again, or finish training it with --resume.")


def _unusable_config(path: Path) -> StegoError:
    return StegoError(f"{path} is missing or damaged. Undo any edit, copy the run again, or train anew with --force.")


def _too_large(path: Path, limit: int) -> StegoError:
    return StegoError(f"{path} is over the limit of {limit // 2**20} MiB, so it is damaged or not from stego.")
