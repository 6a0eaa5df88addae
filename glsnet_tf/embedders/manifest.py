"""What a pairs folder's manifest proves: which of its files `make_pairs` wrote, and so may replace."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from pipelines.errors import StegoError
from pipelines.parallel import map_on_all_cores

MANIFEST = "manifest.json"
KINDS = "cover", "stego"


def file_name(part: str | None, kind: str, name: str, suffix: str) -> Path:
    return Path(part or "", kind, name + suffix)


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replaceable_files(folder: Path, covers: Sequence[Path], force: bool) -> list[Path]:
    """The files that new pairs replace, relative to the folder. Raises if new pairs must not be written there."""
    if not os.path.lexists(folder):
        return []
    if not folder.is_dir():
        raise StegoError(f"{folder} is not a folder. Choose a new or empty folder.")
    if all(entry.name.startswith(".") for entry in folder.iterdir()):
        return []
    listed = _listed_files(folder / MANIFEST)
    if listed is None:
        raise StegoError(f"{folder} holds other things than pairs that stego made. Choose a new or empty folder.")

    present, root = [name for name in listed if os.path.lexists(folder / name)], folder.resolve()
    if not {root / name for name in present}.isdisjoint(cover.resolve() for cover in covers):
        raise StegoError(f"{folder} holds some of the covers. Choose another output.")

    def check(name: Path) -> None:
        path = root / name
        if path.resolve() != path or not path.is_file() or listed[name] not in (None, checksum(path)):
            raise StegoError(
                f"{folder / name} is no longer the file that stego wrote. Move it or choose another folder."
            )

    map_on_all_cores(check, present)
    if not force:
        raise StegoError(f"{folder} already holds pairs. Choose another folder or pass --force.")
    return [*present, Path(MANIFEST)]


def _listed_files(path: Path) -> dict[Path, str | None] | None:
    """Each file's checksum, which manifests of 0.2.0 lack. None unless this is a manifest as we write them."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        suffix, listed = manifest.get("suffix", ".png"), dict[Path, str | None]()
        if not {"stego_version", "embedder", "seed"} <= manifest.keys() or suffix not in (".png", ".jpg"):
            return None
        for pair in manifest["pairs"]:
            name, part = pair["name"], pair["part"]
            if part not in (None, "train", "test") or Path(name + suffix).name != name + suffix:
                return None
            listed |= {file_name(part, kind, name, suffix): pair.get("sha256", {}).get(kind) for kind in KINDS}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return listed
