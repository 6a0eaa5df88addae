"""Covers and their stegos: which files belong together, and loading them as a pair."""

import functools
import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.images import ImageSource, Picture, Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import notices

FilePairs = list[tuple[Path, Path]]

_SURVEYED_SIDE = 32


class MismatchError(StegoError):
    """Two readable images cannot be a cover and its stego."""


def pairs_in(folder: Path, part: str, *, or_whole: bool = True) -> FilePairs:
    """The pairs in the subfolder `part` ("train" or "test") or, with `or_whole`, else in the folder itself.

    They lie in `cover/` and `stego/`, in any case and with or without an s, or side by side as `1.png` and
    `1_stego.png`. A folder with neither gives none.
    """
    for place in filter(None, [_subfolder(folder, part), folder if or_whole else None]):
        covers, stegos = _subfolder(place, "covers?"), _subfolder(place, "stegos?")
        if covers and stegos:
            return match_files(covers, stegos)
        if place.is_dir() and any(_is_marked(path, "stego") for path in place.iterdir() if path.is_file()):
            files = image_files(place)
            marked = {path for path in files if _is_marked(path, "stego")}
            named = _by_stem(place, (path for path in files if path not in marked)), _by_stem(place, sorted(marked))
            if found := _matched(*named):
                return found
    return []


def match_files(cover_folder: StrPath, stego_folder: StrPath) -> FilePairs:
    """Files with the same path below each folder, whatever their extensions and any "cover" or "stego" in the name."""
    found = _matched(*(_by_stem(Path(folder), image_files(folder)) for folder in (cover_folder, stego_folder)))
    if not found:
        raise StegoError(f"No file in {cover_folder} shares its name with one in {stego_folder}. Name each pair alike.")
    return found


def load_pair(cover: ImageSource, stego: ImageSource) -> tuple[Picture, Picture]:
    """Both pictures with one size and one number of channels, lying the same way.

    Some tools apply a cover's orientation tag and some drop it, so the stored order is used where it fits better.
    """
    stored = map_on_all_cores(functools.partial(images.load, upright=False), (cover, stego))
    pair = [images.turned(picture, picture.orientation) for picture in stored]
    if any(picture.orientation != 1 for picture in stored) and _fits_better_turned(pair[0].pixels, pair[1].pixels):
        ways = itertools.product(*zip(pair, stored, strict=True))
        first, second = min(ways, key=lambda way: _distance(way[0].pixels, way[1].pixels))
    else:
        first, second = pair
    if first.pixels.shape[:2] != second.pixels.shape[:2]:
        sizes = ["{1}×{0}".format(*picture.pixels.shape) for picture in pair]
        raise MismatchError(
            f"{first.name} is {sizes[0]} but {second.name} is {sizes[1]}. A pair must not differ in size."
        )
    channels = max(first.channels, second.channels)
    first, second = (replace(one, pixels=images.with_channels(one.pixels, channels)) for one in (first, second))
    return first, second


def _fits_better_turned(cover: Pixels, stego: Pixels) -> bool:
    turns = (np.rot90(side, quarters) for side in (cover, cover[::-1]) for quarters in range(4))
    unturned, *turned = (_distance(turn, stego) for turn in turns)
    return min(turned) < unturned


def _distance(first: Pixels, second: Pixels) -> float:
    """The mean difference of green or grey on a coarse grid; infinite for two sizes."""
    if first.shape[:2] != second.shape[:2]:
        return math.inf
    step = max(min(first.shape[:2]) // _SURVEYED_SIDE, 1)
    one, other = (pixels[::step, ::step, pixels.shape[2] // 2].astype(np.int16) for pixels in (first, second))
    return float(np.abs(one - other).mean())


def _subfolder(folder: Path, pattern: str) -> Path | None:
    found = sorted(path for path in folder.glob("*") if re.fullmatch(pattern, path.name, re.I) and path.is_dir())
    if len(found) > 1:
        raise StegoError(f"{found[0]} and {found[1]} have the same part to play. Remove or rename one.")
    return found[0] if found else None


def _without_mark(name: str, marks: str) -> str:
    """`1` for `1_stego`, `stego-1` or `Stego1`."""
    return re.sub(rf"^(?:{marks})(?:[-_. ]+|(?=\d))|(?:[-_. ]+|(?<=\d))(?:{marks})$", "", name, flags=re.I)


def _is_marked(path: Path, mark: str) -> bool:
    return _without_mark(path.stem, mark) != path.stem


def _matched(covers: dict[Path, Path], stegos: dict[Path, Path]) -> FilePairs:
    """Equal stems pair up first, then those that are equal without their marks and case."""
    partners = {covers[stem]: stegos[stem] for stem in covers.keys() & stegos.keys()}
    alike: dict[str, tuple[list[Path], list[Path]]] = {}
    for side, (own, other) in enumerate([(covers, stegos), (stegos, covers)]):
        for stem in sorted(own.keys() - other.keys()):
            key = str(stem.parent / _without_mark(stem.name, "cover|stego")).casefold()
            alike.setdefault(key, ([], []))[side].append(own[stem])
    single = []
    for alike_covers, alike_stegos in alike.values():
        if not (alike_covers and alike_stegos):
            single += alike_covers + alike_stegos
        elif len(alike_covers) == len(alike_stegos) == 1:
            partners[alike_covers[0]] = alike_stegos[0]
        else:
            names = ", ".join(map(str, alike_covers + alike_stegos))
            raise StegoError(f"It is unclear which of {names} belong together. Name each pair alike.")
    for path in single if partners else ():
        notices.warning("Skipped %s: it has no partner.", path)
    return sorted(partners.items())


def _by_stem(folder: Path, files: Iterable[Path]) -> dict[Path, Path]:
    found: dict[Path, Path] = {}
    for path in files:
        other = found.setdefault(path.relative_to(folder).with_suffix(""), path)
        if other != path:
            raise StegoError(f"{other} and {path} differ only in their extension. Remove or rename one.")
    return found
