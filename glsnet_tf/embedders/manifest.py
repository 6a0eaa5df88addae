"""What a pairs folder's manifest proves: which of its files `make_pairs` wrote, and so may replace."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.parallel import map_on_all_cores

MANIFEST = "manifest.json"
KINDS = "cover", "stego"


class _ListedPair(NamedTuple):
    checksums: dict[Path, str | None]  # By name within the folder. Manifests of 0.2.0 have none.
    changed: float


def file_name(part: str | None, kind: str, name: str, suffix: str) -> Path:
    return Path(part or "", kind, name + suffix)


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def share_changed(cover: NDArray[Any], stego: NDArray[Any]) -> float:
    return round(int(np.count_nonzero(cover != stego)) / cover.size, 6)


def replaceable_files(folder: Path, covers: Sequence[Path], force: bool) -> list[Path]:
    """The files that new pairs replace, relative to the folder. Raises if new pairs must not be written there."""
    if not os.path.lexists(folder):
        return []
    if not folder.is_dir():
        raise StegoError(f"{folder} is not a folder. Choose a new or empty folder.")
    if all(entry.name.startswith(".") for entry in folder.iterdir()):
        return []
    pairs, root = _listed_pairs(folder / MANIFEST), folder.resolve()
    if pairs is None:
        raise StegoError(f"{folder} holds other things than pairs that stego made. Choose a new or empty folder.")
    present = list(dict.fromkeys(name for pair in pairs for name in pair.checksums if os.path.lexists(folder / name)))
    if not {root / name for name in present}.isdisjoint(cover.resolve() for cover in covers):
        raise StegoError(f"{folder} holds some of the covers. Choose another output.")
    if not force:
        raise StegoError(f"{folder} already holds pairs, which only --force replaces. Choose another folder.")

    for altered in map_on_all_cores(lambda pair: _altered_files(root, pair), pairs):
        if altered:
            names = " or ".join(str(folder / name) for name in altered)
            raise StegoError(f"{names} is no longer the file that stego wrote. Choose another folder.")
    return [*present, Path(MANIFEST)]


def _altered_files(root: Path, pair: _ListedPair) -> list[Path]:
    """Those of the pair's files that are there, but cannot be shown to be as we wrote them."""
    paths = {name: root / name for name in pair.checksums if os.path.lexists(root / name)}
    if irregular := [name for name, path in paths.items() if not path.is_file() or path.resolve() != path]:
        return irregular
    if None not in pair.checksums.values():
        return [name for name, path in paths.items() if checksum(path) != pair.checksums[name]]
    # Without checksums, the proof is that the two still differ in as many samples as the manifest says.
    try:
        cover, stego = (images.load(root / name).pixels for name in pair.checksums)
    except StegoError:
        return list(paths)
    return [] if cover.shape == stego.shape and share_changed(cover, stego) == pair.changed else list(paths)


def _listed_pairs(path: Path) -> list[_ListedPair] | None:
    """None unless this is a manifest as we write them."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        suffix, pairs = manifest.get("suffix", ".png"), list[_ListedPair]()
        if not {"stego_version", "embedder", "seed"} <= manifest.keys() or suffix not in (".png", ".jpg"):
            return None
        for pair in manifest["pairs"]:
            name, part = pair["name"], pair["part"]
            if part not in (None, "train", "test") or Path(name + suffix).name != name + suffix:
                return None
            checksums = {file_name(part, kind, name, suffix): pair.get("sha256", {}).get(kind) for kind in KINDS}
            pairs.append(_ListedPair(checksums, pair["changed"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return pairs
