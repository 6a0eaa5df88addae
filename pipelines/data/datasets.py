"""The data sets known by name, and the image files behind a name or a folder."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.data.scanning import scan
from pipelines.errors import StegoError, wrong_type
from pipelines.io.files import StrPath


@dataclass(frozen=True)
class Archive:
    url: str
    size: int
    sha256: str | None
    folder: str  # The folder that it unpacks to.
    unpacked_size: int | None = None  # Where that is much more than `size`.


@dataclass(frozen=True)
class DataSet:
    content: str
    terms: str
    archive: Archive

    @property
    def size_text(self) -> str:
        return f"{self.archive.size / 1e9:.1f} GB"


_DIV2K = "https://data.vision.ee.ethz.ch/cvl/DIV2K"
_DIV2K_TERMS = "Agustsson and Timofte; academic research only"
_COCO = "http://images.cocodataset.org/zips"
_COCO_TERMS = "COCO Consortium; Flickr terms"

# Validation images have names of their own, so that training on a name never touches them.
DATA_SETS = {
    "div2k": DataSet(
        "800 colour photos, 2K",
        _DIV2K_TERMS,
        Archive(
            f"{_DIV2K}/DIV2K_train_HR.zip",
            3_530_603_713,
            "9d0b9c463f6e35b6c62cc6a930ee2224f670b34c1df841a57670f9acf0f6c335",
            "DIV2K_train_HR",
        ),
    ),
    "div2k-valid": DataSet(
        "100 colour photos, 2K",
        _DIV2K_TERMS,
        Archive(
            f"{_DIV2K}/DIV2K_valid_HR.zip",
            448_993_893,
            "20dd31fd84d777bc1cf5d6b7654a3f569c0aec74458ae094122ad1d0489900fc",
            "DIV2K_valid_HR",
        ),
    ),
    "coco": DataSet(
        "2017 training JPEGs",
        _COCO_TERMS,
        Archive(
            f"{_COCO}/train2017.zip",
            19_336_861_798,
            "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929",
            "train2017",
        ),
    ),
    "coco-valid": DataSet(
        "2017 validation JPEGs",
        _COCO_TERMS,
        Archive(
            f"{_COCO}/val2017.zip",
            815_585_330,
            "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
            "val2017",
        ),
    ),
    "bossbase": DataSet(
        "10,000 grey photos, 512×512",
        "Bas, Filler and Pevný",
        Archive(
            "https://dde.binghamton.edu/download/ImageDB/BOSSbase_1.01.zip",
            1_600_000_000,
            None,
            "BOSSbase_1.01",
            unpacked_size=10_000 * (512 * 512 + 4096),  # Each PGM's header takes one more disk block.
        ),
    ),
}


def cache_folder() -> Path:
    """Where fetched data sets live: `STEGO_DATA`, or the user's cache."""
    import platformdirs

    return Path(os.environ.get("STEGO_DATA") or platformdirs.user_cache_path("stego"))


def fetched_folder(name: str) -> Path | None:
    """A data set's folder, or None if it has not been fetched. The folder appears only once it is complete."""
    folder = cache_folder() / name
    return folder if folder.is_dir() else None


def locate(data: StrPath) -> Path:
    """The folder that a path or a data set's name stands for. An existing path wins over a name."""
    if Path(data).exists():
        return Path(data)
    if str(data) not in DATA_SETS:
        raise StegoError(f"{data} is neither a folder nor a data set. `stego data list` shows the names.")
    folder = fetched_folder(str(data))
    if folder is None:
        raise StegoError(f"{data} has not been fetched. Run `stego data fetch {data}`.")
    return folder


def image_files(data: StrPath) -> list[Path]:
    """Every image at any depth under one folder or data set, sorted. What is skipped is listed as a notice."""
    root = locate(data)
    if not root.is_dir():
        if not root.is_file():
            raise StegoError(f"{data} is neither a folder nor a regular file.")
        return [root]
    found = scan(root)
    if not found:
        raise StegoError(f"{data} holds no images. Give a folder of PNG, JPEG or similar files.")
    return found


def source_names(data: StrPath | Sequence[StrPath], name: str = "data") -> list[str]:
    """One `DATA` argument or several, as a list. An error calls the argument `name`."""
    sources: list[Any] = list(data) if isinstance(data, Iterable) and not isinstance(data, str | bytes) else [data]
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise wrong_type(name, source, "a path or a list of paths")
    return [os.fspath(source) for source in sources]


def all_image_files(sources: Iterable[StrPath]) -> list[Path]:
    """The images of several sources, each once even where the sources overlap."""
    return list({os.path.abspath(file): file for data in sources for file in image_files(data)}.values())
