"""`fetch`: a data set's official archive into the user's cache."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from pipelines.data.datasets import DATA_SETS, Archive, DataSet, cache_folder
from pipelines.errors import StegoError, check_choice
from pipelines.io import folders
from pipelines.terminal import notices, progress_bar

if TYPE_CHECKING:
    from rich.progress import Progress

_MOST_EXPANSION = 4  # Photos barely compress, so an archive that grows more than this is not the real one.


def fetch(name: str) -> Path:
    """Download, check and unpack a data set unless it is there already, and return its folder."""
    check_choice("data set", name, DATA_SETS)
    target = cache_folder() / name
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        # A second command would clear this one's work, and a part of the set could pass for the whole.
        with folders.claimed(target.with_name(f".{name}.lock")):
            if not target.is_dir():  # Another command may have just finished it.
                _install(name, DATA_SETS[name], target)
    return target


def _install(name: str, data_set: DataSet, target: Path) -> None:
    archive = data_set.archive
    # Fixed names, so that the next try clears what a killed one left, and finds a finished download.
    work, download = target.with_name(f".{name}.part"), target.with_name(f"{name}.download.zip")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    try:
        with progress_bar() as bar:
            if not download.exists():
                notices.info(
                    "Fetching %s (%s) from %s. Terms: %s.", name, data_set.size_text, archive.url, data_set.terms
                )
                _check_space(work, archive.size + (archive.unpacked_size or archive.size))
                _download(archive, work, bar).rename(download)
            _unpack(download, archive, work, bar)
        (work / archive.folder).rename(target)
        download.unlink()
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if download.exists():
            notices.warning("The download is kept as %s, and the next try will use it.", download)


def _check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise StegoError(
            f"This needs {needed / 1e9:.1f} GB in {folder.parent}, which has {free / 1e9:.1f} GB free. "
            "Make room, or set STEGO_DATA to another folder."
        )


class _DownloadProgress:
    """The progress-bar interface that pooch calls."""

    def __init__(self, bar: "Progress") -> None:
        self.total = 0
        self._bar, self._task = bar, bar.add_task("Downloading", detail="")

    def update(self, size: int) -> None:
        self._bar.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._bar.reset(self._task)

    def close(self) -> None:
        self._bar.refresh()


def _download(archive: Archive, folder: Path, bar: "Progress") -> Path:
    import pooch

    path = folder / "archive.zip"
    try:
        pooch.HTTPDownloader(progressbar=_DownloadProgress(bar), chunk_size=2**20)(archive.url, str(path), None)
    except OSError as error:  # Every error of requests is one.
        cause = getattr(getattr(error, "response", None), "status_code", error.strerror or type(error).__name__)
        raise StegoError(f"Could not download {archive.url} ({cause}). Check the connection and try again.") from error
    if archive.sha256 is None:
        notices.info("No checksum is published for this archive, so only its own CRCs are checked.")
    elif pooch.file_hash(str(path)) != archive.sha256:
        raise StegoError(f"The download from {archive.url} does not match its checksum. Try again.")
    return path


def _unpack(path: Path, archive: Archive, folder: Path, bar: "Progress") -> None:
    """Deletes the download only if it is damaged or unsafe."""
    try:
        with zipfile.ZipFile(path) as opened:
            members = opened.infolist()
            names = [PurePosixPath(member.filename) for member in members]
            size = sum(member.file_size for member in members)
            if size > _MOST_EXPANSION * archive.size or any(name.is_absolute() or ".." in name.parts for name in names):
                opened.close()
                path.unlink()
                raise StegoError(f"{archive.url} is not safe to unpack: it is too large or reaches outside its folder.")
            wanted = [
                member for member, name in zip(members, names, strict=True) if name.parts[:1] == (archive.folder,)
            ]
            if not wanted:
                raise StegoError(f"{path} has no folder {archive.folder}. Unpack it yourself and pass the folder.")
            _check_space(folder, size)
            task = bar.add_task("Unpacking", total=len(wanted), detail="")
            for member in wanted:
                opened.extract(member, folder)
                bar.advance(task)
    except (zipfile.BadZipFile, zlib.error) as error:
        path.unlink()
        raise StegoError(f"The download from {archive.url} is damaged. Try again.") from error
