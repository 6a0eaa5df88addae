"""A run's `config.json`. This is the only module that reads, changes or writes one. See docs/runs.md."""

import hashlib
import json
import re
from typing import Any, Required, TypedDict, Unpack, cast

from pipelines.errors import StegoError

VERSION = 2
FILE = "config.json"
MAX_BYTES = 2**20


class Training(TypedDict, total=False):
    """The seed, the budget and the data. Paths stand as the user typed them."""

    seed: Required[int]
    steps: Required[int | None]
    minutes: Required[float | None]
    # A hider's:
    data: list[str]
    init: str
    # A detector's:
    pairs: int | None
    sources: list[str]
    embedder: str | None
    covers: list[str]
    test: list[str]


class Sections(TypedDict, total=False):
    """The parts of a config that training fills in."""

    recipe: dict[str, Any]
    training: Training
    calibration: dict[str, Any]  # A detector's threshold.
    result: dict[str, Any]  # Present once the budget is spent.
    exported: bool  # False while the networks have no LiteRT files. Absent means True.
    earlier: int  # How many earlier models the run keeps.


class Config(Sections):
    version: int
    kind: str
    sha256: dict[str, str]  # By file name.


class DamagedError(Exception):
    """The content is not a config."""


def new(kind: str, training: Training) -> Config:
    return {"version": VERSION, "kind": kind, "recipe": {}, "training": training, "sha256": {}}


def continued(config: Config) -> Config:
    """A copy for further training: the settings stay, and all that describes the finished model goes."""
    return {**new(config["kind"], config["training"]), "recipe": config["recipe"]}


def update(config: Config, **sections: Unpack[Sections]) -> None:
    """Replace whole sections."""
    cast(dict[str, Any], config).update(sections)


def record_file(config: Config, name: str, content: bytes) -> None:
    config["sha256"][name] = _digest(content)


def matches_file(config: Config, name: str, content: bytes) -> bool:
    """Whether the content has the recorded checksum, if there is one."""
    return name not in config["sha256"] or config["sha256"][name] == _digest(content)


def is_finished(config: Config) -> bool:
    """Whether the run holds a model that can be used."""
    return "result" in config and config.get("exported", True)


def to_bytes(config: Config) -> bytes:
    config["version"] = VERSION
    record_file(config, FILE, _values(config))
    return (json.dumps(config, indent=2) + "\n").encode()


def from_bytes(content: bytes, run_name: object) -> Config:
    """Parse a config and check its types. `is_unedited` checks its checksum."""
    try:
        config = json.loads(content)
        if config["version"] > VERSION:
            raise StegoError(f"{run_name} was made by a newer release. Upgrade stego.")
        config.setdefault("sha256", {})
        typed = [
            (config["kind"], str),
            (config["training"]["seed"], int),
            (config["training"]["steps"], int | None),
            (config["training"]["minutes"], int | float | None),
            (config.get("earlier", 0), int),
            *((section, dict) for section in (config["recipe"], config["sha256"], config.get("result", {}))),
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedError from error
    if not all(isinstance(value, wanted) for value, wanted in typed):
        raise DamagedError
    return config


def is_unedited(config: Config) -> bool:
    """A version 0 run may have no checksums."""
    return matches_file(config, FILE, _values(config)) if FILE in config["sha256"] else config["version"] == 0


def kind_in(content: bytes) -> str | None:
    """The kind that a config names, even if an edit has broken its syntax. None for another program's file."""
    found = re.search(rb'"kind"\s*:\s*"([\w-]+)"', content)
    return found[1].decode() if found and b'"recipe"' in content and b'"training"' in content else None


def _values(config: Config) -> bytes:
    """What the config's own checksum covers, so that other line ends or spacing are no damage."""
    return json.dumps({key: value for key, value in config.items() if key != "sha256"}, sort_keys=True).encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
