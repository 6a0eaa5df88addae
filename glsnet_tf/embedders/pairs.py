"""`make_pairs`: a folder of covers with their stegos, and a manifest of how they were made."""

import json
import os
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.embedders import Embedder, make_embedder, works_on_jpeg
from glsnet_tf.embedders.covers import DEFAULT_QUALITY, Preparation
from glsnet_tf.embedders.manifest import KINDS, MANIFEST, checksum, file_name, replaceable_files, share_changed
from pipelines import blas
from pipelines.data.datasets import all_image_files, source_names
from pipelines.errors import StegoError, check_paths, wrong_type
from pipelines.io import folders, images, jpeg
from pipelines.io.files import StrPath, write_bytes
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import notices
from pipelines.train.options import typed


@dataclass(frozen=True)
class _Job:
    index: int
    source: Path
    name: str
    part: str  # "train", "test", or "" without a split.


@blas.one_thread()
def make_pairs(
    covers: StrPath | Sequence[StrPath],
    embedder: str,
    output: StrPath,
    *,
    grey: bool = False,
    size: int | None = None,
    quality: int | None = None,
    count: int | None = None,
    split: int | None = None,
    seed: int | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write `cover/` and `stego/` under `output`, and return the manifest.

    Covers stay as they are unless `grey` or `size` (a square, by nearest neighbour) is given. A JPEG embedder writes
    JPEGs: a JPEG cover keeps its coefficients, and any other, or a resized one, is compressed at `quality`, by
    default 75. `count` draws that many covers at random. `split` puts that many pairs under `train/` and the rest under
    `test/`. `force` replaces the pairs that an earlier call wrote there, and no other file.
    """
    if output is None:
        raise wrong_type("output", output, "a path")
    check_paths(output=output, model=model)
    size, count, split, seed = map(_whole_number, ("size", "count", "split", "seed"), (size, count, split, seed))
    grey, force = typed("grey", grey, bool), typed("force", force, bool)
    as_jpeg = works_on_jpeg(embedder)
    preparation = Preparation(grey, size, DEFAULT_QUALITY if quality is None else quality)
    sources, folder, suffix = source_names(covers, "covers"), Path(output), ".jpg" if as_jpeg else ".png"
    seed = secrets.randbelow(2**31) if seed is None else seed
    files = all_image_files(sources)
    if not files:
        raise StegoError("No covers were given. Name a folder or a data set.")
    replaceable_files(folder, files, force)  # Refuse before anything is written there.
    jobs = _plan_jobs(files, count, split, seed)
    # Each part draws its own secrets, so that no test image is hidden in a training pair.
    embedders = {
        part: make_embedder(embedder, secrets=[job.source for job in jobs if job.part == part], model=model)
        for part in {job.part for job in jobs}
    }

    with folders.claimed(folder), folders.replacing(folder, MANIFEST) as replacement:

        def make(job: _Job) -> dict[str, Any]:
            random = np.random.default_rng([seed, job.index])
            try:
                pair, changed = _embed(job.source, preparation, embedders[job.part], as_jpeg, random)
            except StegoError as error:
                return {"source": str(job.source), "cause": str(error)}
            paths = [replacement.draft / file_name(job.part, kind, job.name, suffix) for kind in KINDS]
            checksums = dict(zip(KINDS, map(_save, pair, paths), strict=True))
            record = {"name": job.name, "part": job.part or None, "source": str(job.source)}
            return {**record, "changed": changed, "sha256": checksums}

        records = map_on_all_cores(make, jobs, "Embedding", may_fork=True)
        made, skipped = ([record for record in records if ("cause" in record) == failed] for failed in (False, True))
        if not made:
            raise StegoError(f"No pair could be made. {skipped[0]['cause']}")
        settings = {"embedder": embedder, "model": model and os.fspath(model), "covers": sources, "suffix": suffix}
        options = {**asdict(preparation), "count": count, "split": split, "seed": seed}
        manifest = {"stego_version": version("stego"), **settings, **options, "pairs": made, "skipped": skipped}
        write_bytes(replacement.draft / MANIFEST, json.dumps(manifest, indent=1, default=int).encode())
        replacement.publish(replaceable_files(folder, files, force))  # The folder may have changed meanwhile.
    for record in skipped:
        notices.warning("Skipped %s: %s", record["source"], record["cause"])
    return manifest


def _whole_number(name: str, value: object) -> Any:
    number = typed(name, value, int)
    if number is not None and number < 0:
        raise StegoError(f"`{name}` must not be negative.")
    return number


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


def _embed(
    source: Path, preparation: Preparation, embed: Embedder, as_jpeg: bool, random: np.random.Generator
) -> tuple[Sequence[images.Picture | jpeg.Jpeg], float]:
    """The cover and its stego, and the share of samples (in a JPEG, of luma coefficients) that differ."""
    if as_jpeg:
        cover = preparation.as_jpeg(source)
        stego = embed(cover, random)
        return (cover, stego), share_changed(cover.luma.coefficients, stego.luma.coefficients)
    picture = preparation.as_picture(source)
    pixels = embed(picture.pixels, random)
    return (picture, replace(picture, pixels=pixels)), share_changed(picture.pixels, pixels)


def _save(image: images.Picture | jpeg.Jpeg, path: Path) -> str:
    """Write the file and return its checksum."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(image, jpeg.Jpeg):
        jpeg.save(image, path, sync=False)
    else:
        images.save(image, path, sync=False)
    return checksum(path)
