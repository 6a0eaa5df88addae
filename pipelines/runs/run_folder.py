"""A run folder: a JSON config, weights as plain arrays, and exported networks. Nothing in it is code."""

import hashlib
import io
import json
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pipelines.errors import StegoError
from pipelines.io.files import StrPath, atomic_write, write_bytes

VERSION = 1
CONFIG = "config.json"
WEIGHTS = "weights.npz"
CHECKPOINT = "checkpoint.npz"
LOG = "log.csv"
CURVES = "curves.png"
TENSORBOARD = "tensorboard"
MAX_FILE_BYTES = 256 * 2**20  # Also for a file of arrays once unpacked. Full SRNet's checkpoint is 55 MiB.
_MAX_CONFIG_BYTES = 2**20
_CHECKSUMS = "sha256"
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


@dataclass(frozen=True)
class Run:
    """A run's folder and config: its `kind`, `recipe`, `training` settings and, once finished, `result`."""

    folder: Path
    config: dict[str, Any]

    @classmethod
    def open(cls, folder: StrPath, kind: str) -> "Run":
        path = Path(folder) / CONFIG
        if not path.is_file():
            raise StegoError(f"{folder} is not a run folder: it has no {CONFIG}. `stego train-{kind}` makes one.")
        try:
            config = json.loads(_read(path, _MAX_CONFIG_BYTES))
            if config["version"] > VERSION:
                raise StegoError(f"{folder} was made by a newer release. Upgrade stego.")
            found_kind = config["kind"]
            config["recipe"], config["training"] = dict(config["recipe"]), dict(config["training"])
            # Only version 0 may be without checksums.
            if (config["version"] or _CHECKSUMS in config) and config[_CHECKSUMS][CONFIG] != _config_digest(config):
                raise damaged(path)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise damaged(path) from error
        if found_kind != kind:
            raise StegoError(f"{folder} is a {found_kind} run. This needs one from `stego train-{kind}`.")
        return cls(Path(folder), config)

    def recipe(self, recipe_type: type[Any]) -> Any:
        try:
            return recipe_type(**self.config["recipe"])
        except (TypeError, StegoError) as error:
            raise damaged(self.folder / CONFIG) from error

    def read(self, name: str) -> bytes:
        return _read(self.folder / name, MAX_FILE_BYTES)

    def export_path(self, network: str) -> Path:
        return self.folder / f"{network}.tflite"

    def save_export(self, network: str, content: bytes) -> None:
        """The config must be saved afterwards."""
        write_bytes(self.export_path(network), content)
        self.config.setdefault(_CHECKSUMS, {})[self.export_path(network).name] = _digest(content)

    def load_export(self, network: str) -> bytes:
        """LiteRT files have no checksum of their own, as arrays do, and a flipped bit would give wrong results."""
        name = self.export_path(network).name
        content = self.read(name)
        if self.config.get(_CHECKSUMS, {}).get(name) not in (None, _digest(content)):
            raise damaged(self.folder / name)
        return content

    def prepare_folder(self, *, clear: bool) -> None:
        """Write the config. With `clear`, first remove what an older run left, and nothing else."""
        # Writing through someone else's link could replace any of the user's files.
        if link := next((path for path in self.folder.rglob("*") if path.is_symlink()), None):
            raise StegoError(f"{link} is a link. A run that is being trained must hold only its own files.")
        if clear and (self.folder / CONFIG).exists():
            for path in [
                *(self.folder / name for name in (WEIGHTS, CHECKPOINT, LOG, CURVES)),
                *self.folder.glob("*.tflite"),
            ]:
                path.unlink(missing_ok=True)
            shutil.rmtree(self.folder / TENSORBOARD, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.save_config()

    def save_config(self) -> None:
        self.config["version"] = VERSION
        self.config.setdefault(_CHECKSUMS, {})[CONFIG] = _config_digest(self.config)
        write_bytes(self.folder / CONFIG, (json.dumps(self.config, indent=2) + "\n").encode())

    def save_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self.folder / name) as file:
            np.savez(file, allow_pickle=False, **arrays)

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


def _read(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise damaged(path)
    if path.stat().st_size > limit:
        raise _too_large(path, limit)
    return path.read_bytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _config_digest(config: dict[str, Any]) -> str:
    """Of the values, so that other line ends or spacing are no damage."""
    return _digest(json.dumps({key: config[key] for key in config if key != _CHECKSUMS}, sort_keys=True).encode())


def _too_large(path: Path, limit: int) -> StegoError:
    return StegoError(f"{path} is over the limit of {limit // 2**20} MiB, so it is damaged or not from stego.")


def damaged(path: Path) -> StegoError:
    return StegoError(f"{path} is missing or damaged. Copy the run again, or finish training it with --resume.")
