"""`make_pairs`: a folder of covers with their stegos, and a manifest of how they were made."""

import json
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from glsnet_tf.embedders import make_embedder
from pipelines.data.datasets import all_image_files, source_names
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath, write_bytes
from pipelines.io.folders import atomic_folder
from pipelines.io.images import Picture
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import notices

MANIFEST = "manifest.json"
_OWN_ENTRIES = {MANIFEST, "cover", "stego", "train", "test"}


@dataclass(frozen=True)
class _Job:
    index: int
    source: Path
    name: str
    part: str  # "train", "test", or "" without a split.


def make_pairs(
    covers: StrPath | Sequence[StrPath],
    embedder: str,
    output: StrPath,
    *,
    grey: bool = False,
    size: int | None = None,
    count: int | None = None,
    split: int | None = None,
    seed: int | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write `cover/` and `stego/` under `output`, and return the manifest.

    Covers keep their pixels unless `grey` or `size` (a square, by nearest neighbour) is given. `count` draws that many
    covers at random. `split` puts that many pairs under `train/` and the rest under `test/`.
    """
    sources = source_names(covers)
    seed = secrets.randbelow(2**31) if seed is None else seed
    files = all_image_files(sources)
    if size is not None and not 0 < size**2 <= images.MAX_PIXELS:
        raise StegoError(f"--size must be from 1 to {int(images.MAX_PIXELS**0.5)}.")
    _check_free(Path(output), files, force)
    jobs = _plan_jobs(files, count, split, seed)
    # Each part draws its own secrets, so that no test image is hidden in a training pair.
    embedders = {
        part: make_embedder(embedder, secrets=[job.source for job in jobs if job.part == part], model=model)
        for part in {job.part for job in jobs}
    }

    with atomic_folder(output) as folder:

        def make(job: _Job) -> dict[str, Any]:
            try:
                cover = _prepared(images.load(job.source), grey, size)
                stego = embedders[job.part](cover.pixels, np.random.default_rng([seed, job.index]))
            except StegoError as error:
                return {"source": str(job.source), "cause": str(error)}
            return _save_pair(job, cover, replace(cover, pixels=stego), folder)

        records = map_on_all_cores(make, jobs, "Embedding")
        made, skipped = ([record for record in records if ("cause" in record) == failed] for failed in (False, True))
        if not made:
            raise StegoError(f"No pair could be made. {skipped[0]['cause']}")
        settings = {"embedder": embedder, "model": model and os.fspath(model), "covers": sources}
        options = {"grey": grey, "size": size, "count": count, "split": split, "seed": seed}
        manifest = {"stego_version": version("stego"), **settings, **options, "pairs": made, "skipped": skipped}
        write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    for record in skipped:
        notices.warning("Skipped %s: %s", record["source"], record["cause"])
    return manifest


def _check_free(folder: Path, files: list[Path], force: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file() or not {entry.name for entry in folder.iterdir()} <= _OWN_ENTRIES:
        raise StegoError(f"{folder} holds other things than pairs. Choose a new or empty folder.")
    resolved = folder.resolve()
    if any(file.resolve().is_relative_to(resolved) for file in files):
        raise StegoError(f"{folder} holds some of the covers. Choose another output.")
    if not force:
        raise StegoError(f"{folder} already holds pairs. Choose another folder or pass --force.")


def _plan_jobs(files: list[Path], count: int | None, split: int | None, seed: int) -> list[_Job]:
    if count is not None and not 0 < count <= len(files):
        raise StegoError(f"--count must be from 1 to the {len(files)} covers that were found.")
    drawn = np.random.default_rng([seed, len(files)]).permutation(len(files))[:count].tolist()
    if split is not None and not 0 < split < len(drawn):
        raise StegoError(f"--split must leave some of the {len(drawn)} pairs on each side.")
    training = set(drawn[:split])
    names = _unique_stems(files)
    return [
        _Job(index, files[index], names[index], "" if split is None else "train" if index in training else "test")
        for index in sorted(drawn)
    ]


def _unique_stems(files: list[Path]) -> list[str]:
    """Pairs are matched by stem, which nested folders can repeat, and which some file systems compare without case."""
    taken, repeats, names = {file.stem.casefold() for file in files}, dict[str, int](), []
    for file in files:
        name, key = file.stem, file.stem.casefold()
        if key in repeats:
            while name.casefold() in taken:
                repeats[key] += 1
                name = f"{file.stem}-{repeats[key]}"
            taken.add(name.casefold())
        repeats.setdefault(key, 1)
        names.append(name)
    return names


def _prepared(cover: Picture, grey: bool, size: int | None) -> Picture:
    if grey and cover.channels == 3:
        cover = Picture(images.with_channels(cover.pixels, 1), cover.alpha)
    if size is None:
        return cover
    resized = images.load(cv2.resize(cover.to_array(), (size, size), interpolation=cv2.INTER_NEAREST).astype(np.uint8))
    return Picture(resized.pixels, resized.alpha, cover.colour_tags)


def _save_pair(job: _Job, cover: Picture, stego: Picture, folder: Path) -> dict[str, Any]:
    for kind, picture in (("cover", cover), ("stego", stego)):
        (folder / job.part / kind).mkdir(parents=True, exist_ok=True)
        images.save(picture, folder / job.part / kind / f"{job.name}.png", sync=False)
    changed = np.count_nonzero(cover.pixels != stego.pixels) / cover.pixels.size
    return {"name": job.name, "part": job.part or None, "source": str(job.source), "changed": round(changed, 6)}
