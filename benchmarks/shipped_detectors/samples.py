"""The covers and stegos of one source, cut into the tiles that `detect` would look at."""

import contextlib
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import ganash_tf
from benchmarks import steganogan_pairs
from benchmarks.shipped_detectors import jpeg_tools, made_sources
from ganash_tf import channels
from ganash_tf.carriers.pixels import grouped
from ganash_tf.envelope.frame import Message, compress_to_fit
from ganash_tf.envelope.keys import SALT_BYTES
from ganash_tf.gan.model import MODELS
from glsnet_tf.analysis.learned.subjects import JPEG, SUBJECTS, Subject
from glsnet_tf.analysis.learned.survey import survey
from glsnet_tf.embedders import make_embedder
from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.dct import Table
from pipelines.io.images import Pixels
from pipelines.io.jpeg import Jpeg

CLEAN, REAL = "clean", "real"

# For each way of hiding: the detector's class for it, and the share of training covers that get it.
# In pixels the payloads are bits per sample. For steghide and OutGuess they are shares of the capacity.
_IN_PIXELS = {
    "ganash": ("dense", 0.9), "ganash:0.8": ("sparse", 0.15),
    "version-1": ("dense", 0.7), "lsbm": ("dense", 0.3), "baluja": ("deep", 0.3), "version-1:0.4": ("sparse", 0.1),
    "lsbm:0.4": ("sparse", 0.2), "suniward:0.4": ("sparse", 0.1), "hill:0.4": ("sparse", 0.1),
}  # fmt: skip
HIDINGS = {
    "colour": {**_IN_PIXELS, "steganogan": ("steganogan", 0.17), "paper": ("steganogan", 0.05)},
    "grey": {**_IN_PIXELS, "ganash:0.8": ("sparse", 0)},  # In grey it cannot be learned, and is only measured.
    "jpeg": {
        "steghide:0.5": ("steghide", 0.7), "outguess:0.5": ("outguess", 0.25), "nsf5:0.4": ("shrinking", 0.8),
        "jsteg:0.2": ("outguess", 0.1), "uerd:0.4": ("adaptive", 0.15), "juniward:0.4": ("adaptive", 0.15),
        "ganash-jpeg": ("encode", 1),
    },
}  # fmt: skip
_ENCODERS = "ganash", "ganash:0.8", "ganash-jpeg", "paper"  # Today's. They change, so their samples are kept apart.
TRAINED_ONLY = "paper"  # It is slow, and its public header gives it away anyhow.

_TRAINING_COVERS = 400, 900  # The fewest and the most for a source, which otherwise has five for each photo.
_MOST_PHOTOS, _MOST_WHOLE = 900, 100
_CLEAN_CROPS, _CROPS_WITH_STEGOS = 140, 35
_GRAINY_PHOTOS, _GRAINY_COVERS = 15, 24
_MADE_SHARES = {"tile": 0.55, "crop": 0.3}

Size = Literal["tile", "crop", "whole"]  # One tile, to train on; up to 2×2 tiles; or all of the photo.


@dataclass(frozen=True)
class Label:
    source: str
    origin: str  # `REAL`, or the kind of made source.
    size: Size
    hiding: str


Sample: TypeAlias = tuple[Label, NDArray[Any], Table | None]  # With the tiles and, for a JPEG, its table.


@dataclass(frozen=True, eq=False)
class _Cover:
    origin: str
    pixels: Pixels  # For a JPEG, before its last compression.
    compressed: Jpeg | None = None


def samples(name: str, folder: Path, *, own: bool = False) -> Iterator[Sample]:
    """For the detector of this name, from our `own` encoders or from the other tools. Grey has no colour samples."""
    subject, files = SUBJECTS[name], image_files(folder)
    random = np.random.default_rng(zlib.crc32(f"{'own ' * own}{name} {folder.name}".encode()))
    hidings, crop_count = _hidings(name, own=own), _CROPS_WITH_STEGOS if own else _CLEAN_CROPS
    files = [files[index] for index in random.permutation(len(files))[:_MOST_PHOTOS]]
    tile_count = int(np.clip(5 * len(files), *_TRAINING_COVERS))
    secret = images.load(files[-1]).pixels[:512, :512]
    for index, file in enumerate(files):
        photo = images.flattened(images.load(file, upright=False))
        if name == "colour" and photo.shape[2] == 1:
            continue
        stored = jpeg.read(file) if name == "jpeg" and jpeg.is_jpeg(file) else None
        jobs: list[tuple[Size, bool]] = [("whole", False)] * (index < _MOST_WHOLE and not own)
        jobs += [("tile", True) for _ in range(index, tile_count, len(files))]
        jobs += [("crop", number < _CROPS_WITH_STEGOS) for number in range(index, crop_count, len(files))]
        for size, with_stegos in jobs:
            cover = _cover(subject, photo, stored, size, random)
            label = Label(folder.name, cover.origin, size, CLEAN)
            yield from _variants(subject, label, cover, hidings if with_stegos else [], secret, random)
        secret = photo[:512, :512]


def grainy_samples(name: str, folder: Path) -> Iterator[Sample]:
    """More made covers of the kinds that come closest to hiding in pixels."""
    subject, random = SUBJECTS[name], np.random.default_rng(zlib.crc32(f"grainy {name} {folder.name}".encode()))
    kinds, shares = zip(*made_sources.GRAINY_SHARES.items(), strict=True)
    for file in image_files(folder)[:_GRAINY_PHOTOS] if subject is not JPEG else []:
        photo = images.flattened(images.load(file, upright=False))
        for number in range(_GRAINY_COVERS if photo.shape[2] == 3 else 0):
            label = Label(folder.name, str(random.choice(kinds, p=shares)), "tile" if number else "crop", CLEAN)
            pixels = made_sources.made(label.origin, photo, subject.side * (1 if number else 2), random)
            cover = _Cover(label.origin, pixels if name == "colour" else _grey(pixels, random))
            hidings = _hidings(name, own=False) if random.random() < 0.4 else []
            yield from _variants(subject, label, cover, hidings, photo[:256, :256], random)


def _hidings(name: str, *, own: bool) -> list[str]:
    return [hiding for hiding in HIDINGS[name] if (hiding in _ENCODERS) == own]


def _variants(
    subject: Subject, label: Label, cover: _Cover, hidings: list[str], secret: Pixels, random: Generator
) -> Iterator[Sample]:
    """The cover and its stegos. `secret` is the picture for `hide`."""
    shown = {CLEAN: cover.compressed or cover.pixels}
    for hiding in hidings:
        share = HIDINGS[subject.name][hiding][1]
        if random.random() < share if label.size == "tile" else hiding != TRAINED_ONLY:
            with contextlib.suppress(StegoError):  # A blank cover has no room.
                shown[hiding] = _stego(cover, hiding, secret, random, varied=label.size == "tile")
    for hiding, image in shown.items():
        plane, table = (image.luma.coefficients, image.luma.table) if isinstance(image, Jpeg) else (image, None)
        yield replace(label, hiding=hiding), survey(plane, subject.side), table


def _cover(subject: Subject, photo: Pixels, stored: Jpeg | None, size: Size, random: Generator) -> _Cover:
    side = {"tile": subject.side, "crop": 2 * subject.side, "whole": max(photo.shape)}[size]
    if size == "tile" and random.random() < 0.12:
        side = int(random.integers(subject.least_side, side)) // 8 * 8
    if random.random() < _MADE_SHARES.get(size, 0):
        origin = str(random.choice(list(made_sources.SHARES), p=list(made_sources.SHARES.values())))
        pixels = made_sources.made(origin, photo, side, random)
    elif stored is not None and (size != "tile" or random.random() < 0.6):
        return _stored_part(photo, stored, side, random)
    else:
        origin, pixels = REAL, made_sources.crop(photo, side, random, grid=8 if random.random() < 0.7 else 1)
    if subject.name == "colour":
        return _Cover(origin, pixels)
    if subject.name == "grey":
        return _Cover(origin, images.with_channels(pixels, 1) if origin == REAL else _grey(pixels, random))
    if size != "whole" and random.random() < 0.2:
        origin, pixels = "compressed twice", made_sources.recompressed(pixels, _quality(random, 50, 98))
    quality = _quality(random, 60, 100) if size == "tile" and random.random() < 0.3 else _quality(random, 70, 95)
    return _Cover(origin, pixels, jpeg.compress(pixels, quality))


def _grey(pixels: Pixels, random: Generator) -> Pixels:
    """Luma or a single channel, which is noisier, as a grey camera is."""
    return pixels[..., 1:2].copy() if random.random() < 0.3 else images.with_channels(pixels, 1)


def _quality(random: Generator, lowest: int, highest: int) -> int:
    """People prefer round numbers."""
    return int(
        random.choice([75, 75, 80, 85, 90, 95]) if random.random() < 0.4 else random.integers(lowest, highest + 1)
    )


def _stored_part(photo: Pixels, stored: Jpeg, side: int, random: Generator) -> _Cover:
    """A part of a JPEG file with the luma coefficients and the table that its camera gave it."""
    if side >= max(photo.shape):
        return _Cover(REAL, photo, stored)
    top, left = (8 * random.integers(max(length - side, 0) // 8 + 1) for length in photo.shape[:2])
    part, file = np.s_[top : top + side, left : left + side], io.BytesIO()
    tables = [component.table.ravel().tolist() for component in stored.components[:2]]
    images.to_pillow(photo[part]).save(file, "JPEG", qtables=tables)
    return _Cover(REAL, photo[part], jpeg.read(file.getvalue()).with_luma(stored.luma.coefficients[part]))


def _stego(cover: _Cover, hiding: str, secret: Pixels, random: Generator, *, varied: bool) -> Any:
    """A `varied` stego, for training, has another strength than its name says."""
    tool, _, number = hiding.partition(":")
    if tool == "steganogan":
        return _steganogan(cover.pixels, random, varied)
    payload = float(number or 0) * (random.uniform(0.6, 1.6) if varied else 1)
    if tool == "paper":
        size = ganash_tf.capacity(cover.pixels, model=tool) * random.uniform(0.3, 1)
        return ganash_tf.encode(cover.pixels, random.bytes(int(size)), model=tool)
    if tool == "version-1":
        return _in_groups(cover.pixels, payload, random)
    if cover.compressed is None:
        spec = f"{tool}:{payload * cover.pixels.shape[2]}" if payload else tool
        return make_embedder(spec, secrets=[secret])(cover.pixels, random)
    if tool == "steghide":
        return jpeg_tools.steghide(cover.compressed, payload, random)
    if tool == "outguess":
        return jpeg_tools.outguess(cover.pixels, jpeg.quality(cover.compressed.luma.table), payload, random)
    return make_embedder(f"{tool}:{payload}" if payload else tool)(cover.compressed, random)


def _in_groups(cover: Pixels, payload: float, random: Generator) -> Pixels:
    """A message in format version 1's layout. A payload of 0 fills the cover."""
    model, picture = channels.writer_for(MODELS.select(None), images.load(cover))
    room = grouped.capacity(model, picture)
    message = Message(random.bytes(min(int(payload * cover.size / 8) or room, room)))
    stego = grouped.embed(model, picture, *compress_to_fit(message, room, "it"), None, random.bytes(SALT_BYTES))
    return channels.like(images.load(cover), stego).pixels


def _steganogan(cover: Pixels, random: Generator, varied: bool) -> Pixels:
    if not varied:
        return steganogan_pairs.embed(cover, random)
    architecture = str(random.choice(steganogan_pairs.ARCHITECTURES, p=[0.7, 0.15, 0.15]))
    # It normalises each image by itself, and so changes a lone tile more than it would within the photo.
    change = steganogan_pairs.embed(cover, random, architecture) - cover.astype(np.float32)
    return np.rint(cover + random.uniform(0.35, 1) * change).astype(np.uint8)
