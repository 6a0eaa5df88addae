"""Finding the images under a folder, and listing everything else."""

import os
import re
import stat
from collections import defaultdict, deque
from pathlib import Path

from pipelines.io import formats
from pipelines.terminal import notices

# What systems and tools leave in folders, and our own unfinished outputs. These are only counted.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.git|\.stego-\w+\.part", re.IGNORECASE)
# These begin as a TIFF does, but a TIFF reader gets only their thumbnail.
_CAMERA_RAW = frozenset({".arw", ".cr2", ".dng", ".nef", ".nrw", ".pef", ".srw"})


def scan(root: Path) -> list[Path]:
    """Every image at any depth, sorted, including hidden ones and those behind links. Each folder is entered once.

    A file counts if its first bytes are an image's. It also counts if only its suffix is, so that whoever reads it
    reports it as damaged. Pipes and devices are never opened.
    """
    found: list[Path] = []
    skipped: dict[tuple[Path, str], list[str]] = defaultdict(list)
    litter: list[str] = []
    waiting, entered = deque([root]), set[str]()
    while waiting:
        folder = waiting.popleft()
        try:
            entries = _entries(folder, entered)
        except OSError as error:
            if folder == root:
                raise
            skipped[folder.parent, error.strerror or str(error)].append(folder.name)
            continue
        for entry in entries:
            is_litter = _LITTER.fullmatch(entry.name)
            if not is_litter and _is_folder(entry):
                # Linked folders wait until last, so that an image goes by its real name where it has one.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(folder / entry.name)
            elif (cause := _cause_to_skip(entry, trust_suffix=not is_litter)) is None:
                found.append(folder / entry.name)
            else:
                (litter if is_litter else skipped[folder, cause]).append(entry.name)
    for (folder, cause), names in sorted(skipped.items()):
        notices.warning("Skipped in %s (%s): %s", folder, cause, ", ".join(names))
    if litter:
        notices.info("Skipped in %s (system files): %d, such as %s", root, len(litter), litter[0])
    return sorted(found)


def _entries(folder: Path, entered: set[str]) -> list[os.DirEntry[str]]:
    real = os.path.realpath(folder)
    if real in entered:
        raise OSError("leads to a folder that is scanned already")
    entered.add(real)
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # The first survives a loop of links.


def _cause_to_skip(entry: os.DirEntry[str], *, trust_suffix: bool) -> str | None:
    suffix = os.path.splitext(entry.name)[1].lower()
    try:
        # Following a broken link raises, which names the cause.
        if not (stat.S_ISREG(entry.stat().st_mode) if entry.is_symlink() else entry.is_file()):
            return "not a regular file"
        if trust_suffix and suffix in formats.SUFFIXES:
            return None
        if suffix in _CAMERA_RAW:
            return "camera RAW"
        with open(entry, "rb") as file:
            return None if formats.identify(file.read(formats.SIGNATURE_BYTES)) else "not an image"
    except OSError as error:
        return error.strerror or str(error)
