"""A run folder: a JSON config, weights as plain arrays, and exported networks. Nothing in it is code."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import StegoError
from pipelines.files import StrPath, atomic_write, write_bytes

VERSION = 0
CONFIG = "config.json"
WEIGHTS = "weights.npz"
CHECKPOINT = "checkpoint.npz"
LOG = "log.csv"
CURVES = "curves.png"
TENSORBOARD = "tensorboard"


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
            config = json.loads(path.read_bytes())
            newer, found_kind = config["version"] > VERSION, config["kind"]
            config["recipe"], config["training"] = dict(config["recipe"]), dict(config["training"])
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error
        if newer:
            raise StegoError(f"{folder} was made by a newer release. Upgrade stego.")
        if found_kind != kind:
            raise StegoError(f"{folder} is a {found_kind} run. This needs one from `stego train-{kind}`.")
        return cls(Path(folder), config)

    def recipe(self, recipe_type: type[Any]) -> Any:
        try:
            return recipe_type(**self.config["recipe"])
        except TypeError as error:
            raise damaged(self.folder / CONFIG) from error

    def export_path(self, network: str) -> Path:
        return self.folder / f"{network}.tflite"

    def prepare_folder(self, *, clear: bool) -> None:
        """Write the config. With `clear`, first remove what an older run left, and nothing else."""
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
        write_bytes(self.folder / CONFIG, (json.dumps(self.config, indent=2) + "\n").encode())

    def save_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self.folder / name) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def load_arrays(self, name: str) -> dict[str, Any]:
        try:
            with np.load(self.folder / name, allow_pickle=False) as arrays:
                return dict(arrays)
        except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
            raise damaged(self.folder / name) from error


def damaged(path: Path) -> StegoError:
    return StegoError(f"{path} is missing or damaged. Copy the run again, or finish training it with --resume.")
