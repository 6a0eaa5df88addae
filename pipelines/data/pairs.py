"""Covers and their stegos: which files belong together."""

from pathlib import Path

from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.terminal import notices


def match_files(cover_folder: StrPath, stego_folder: StrPath) -> list[tuple[Path, Path]]:
    """Files with the same path below each folder, whatever their extensions."""
    covers, stegos = _by_stem(Path(cover_folder)), _by_stem(Path(stego_folder))
    matched = [(path, stegos[stem]) for stem, path in covers.items() if stem in stegos]
    if not matched:
        raise StegoError(f"No file in {cover_folder} shares its name with one in {stego_folder}. Name each pair alike.")
    for stem in sorted(covers.keys() ^ stegos.keys()):
        notices.warning("Skipped %s: it has no partner.", covers.get(stem) or stegos[stem])
    return matched


def _by_stem(folder: Path) -> dict[Path, Path]:
    found: dict[Path, Path] = {}
    for path in image_files(folder):
        other = found.setdefault(path.relative_to(folder).with_suffix(""), path)
        if other != path:
            raise StegoError(f"{other} and {path} differ only in their extension. Remove or rename one.")
    return found
