"""Which images play which part in training a detector. No source image plays two."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glsnet_tf.embedders import Embedder, make_embedder
from glsnet_tf.embedders.pairs import make_pairs
from glsnet_tf.fewshot.recipes import SMALLEST_SIDE
from pipelines.data.datasets import all_image_files, fetched_folder, locate
from pipelines.data.pairs import match_files
from pipelines.data.samples import write_sample_tiles
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.measure.metrics import absolute_difference
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import notices

DEFAULT_PAIRS = 5
_MOST_COVERS = 10_000
_MOST_HELD_OUT = 1000
_MOST_VALIDATION = 400
_FEWEST_PAIRS_TO_SPLIT = 20
_THUMBNAIL_SIDE = 16
_SAME_SOURCE_DISTANCE = 2.0  # Between thumbnails, in grey levels; a resized or re-compressed copy is nearer.
_LARGEST_MEAN_CHANGE = 12


@dataclass(frozen=True)
class Case:
    """A cover, with its real stego if a file holds one."""

    cover: Path
    stego: Path | None = None

    def load_pair(self) -> tuple[Pixels, Pixels]:
        """Refuses what cannot be a cover and its stego."""
        cover, stego = images.load(self.cover).pixels, images.load(self.stego or self.cover).pixels
        if cover.shape[:2] != stego.shape[:2]:
            raise StegoError(f"{self.cover} and {self.stego} differ in size. A stego must not be resized or cropped.")
        channels = max(cover.shape[2], stego.shape[2])
        return images.with_channels(cover, channels), images.with_channels(stego, channels)


@dataclass(frozen=True)
class Request:
    """The user's choice of data. Give `sources`, which are pairs folders, or an `embedder`."""

    pairs: int | None
    sources: list[str]
    embedder: str | None
    covers: list[str]
    test: list[str]

    @property
    def uses_samples(self) -> bool:
        return not self.covers


@dataclass(frozen=True)
class Study:
    real: list[Case]  # The only real stegos that training sees.
    pool: list[Case]  # Clean images for the generator to work on.
    validation: list[Case]  # For the threshold: clean images, or some of the real pairs when there is no generator.
    test: list[Case]
    test_embedder: Embedder | None  # Makes real stegos for test cases that have none.


def default_covers() -> list[str]:
    return ["bossbase"] if fetched_folder("bossbase") else []


def gather(request: Request, *, generates: bool, seed: int, scratch: Path) -> Study:
    """Share the images out. Pairs that an embedder makes, and sample photos, are written under `scratch`."""
    random = np.random.default_rng(seed)
    sifter = _Sifter()
    given = [case for source in request.sources for case in _pairs_in(source, "train")]
    test = [case for source in request.test for case in _test_cases(source)]
    test += (
        [] if request.test else [case for source in request.sources for case in _pairs_in(source, "test", needed=False)]
    )

    pair_covers = None
    if request.uses_samples and (generates or not given):
        notices.info(
            "Using built-in sample photos, which are too few for a dependable detector. "
            "For real data run `stego data fetch bossbase`, or pass --covers."
        )
        colour = bool(given) and any(case.load_pair()[0].shape[2] == 3 for case in given[:DEFAULT_PAIRS])
        pair_covers, covers, held_out = (list(map(Case, part)) for part in write_sample_tiles(scratch, grey=not colour))
        if given or test:
            covers += held_out + pair_covers * bool(given)
        else:
            test = held_out
    else:
        covers = list(map(Case, all_image_files(request.covers)))
    covers = _shuffled(covers, random)[:_MOST_COVERS]

    if given:
        count = min(DEFAULT_PAIRS, len(given)) if request.pairs is None else request.pairs
        real, spare = _split(_shuffled(given, random), count, "pairs")
        _check_pairs(real)
        sifter.claim(real)
        test = sifter.sift(test or spare[:_MOST_HELD_OUT], "test images")
    else:
        test = sifter.sift(test, "test images")
        candidates = sifter.sift(_shuffled(pair_covers, random) if pair_covers else covers, "covers", claim=False)
        chosen, spare = _split(candidates, request.pairs or DEFAULT_PAIRS, "covers")
        covers = covers if pair_covers else spare
        real = _embed(chosen, request.embedder or "", seed, scratch)
        _check_pairs(real)
        sifter.claim(real)
    if not test:
        held_out = covers[: min(len(covers) // 5, _MOST_HELD_OUT)] if generates else covers[:_MOST_HELD_OUT]
        test, covers = sifter.sift(held_out, "test images"), covers[len(held_out) :]
    embedder = make_embedder(request.embedder, secrets=[case.cover for case in test]) if request.embedder else None

    if not generates:
        real, validation = _hold_out_pairs(real)
        return Study(real, [], validation, test, embedder)
    covers = sifter.sift(covers, "covers")
    if len(covers) < 10:
        raise StegoError(
            f"Only {len(covers)} covers are left beside the pairs and test images. Pass --covers with more."
        )
    size = min(max((len(covers) + len(real)) // 8, 4), _MOST_VALIDATION)
    return Study(real, covers[size:], covers[:size], test, embedder)


def _shuffled(cases: list[Case], random: np.random.Generator) -> list[Case]:
    return [cases[index] for index in random.permutation(len(cases))]


def _split(cases: list[Case], count: int, name: str) -> tuple[list[Case], list[Case]]:
    if not 0 < count <= len(cases):
        raise StegoError(f"--pairs is {count}, but there are {len(cases)} {name} to draw from. Ask for 1 to that many.")
    return cases[:count], cases[count:]


def _pairs_in(source: str, part: str, *, needed: bool = True) -> list[Case]:
    """The pairs of a folder, or of its `train` or `test` part if `make-pairs --split` made it."""
    for folder in [locate(source) / part] + [locate(source)] * needed:
        if (folder / "cover").is_dir() and (folder / "stego").is_dir():
            return [Case(*pair) for pair in match_files(folder / "cover", folder / "stego")]
    if needed:
        raise StegoError(f"{source} is not a pairs folder. It needs cover/ and stego/, with files named alike.")
    return []


def _test_cases(source: str) -> list[Case]:
    if any((locate(source) / name).is_dir() for name in ("stego", "test/stego")):
        return _pairs_in(source, "test")
    return list(map(Case, all_image_files([source])))


def _embed(covers: list[Case], embedder: str, seed: int, scratch: Path) -> list[Case]:
    folder = scratch / "pairs"
    manifest = make_pairs([case.cover for case in covers], embedder, folder, seed=seed)
    if manifest["skipped"]:
        raise StegoError(f"{embedder} could not make every pair. {manifest['skipped'][0]['cause']}")
    return _pairs_in(str(folder), "train")


def _check_pairs(pairs: list[Case]) -> None:
    def check(case: Case) -> None:
        cover, stego = case.load_pair()
        if min(cover.shape[:2]) < SMALLEST_SIDE:
            raise StegoError(f"{case.cover} is smaller than {SMALLEST_SIDE}×{SMALLEST_SIDE}. Use larger pairs.")
        change = absolute_difference(cover, stego)
        if not change.any():
            raise StegoError(f"{case.cover} and {case.stego} are identical. The stego must hold a message.")
        if change.mean() > _LARGEST_MEAN_CHANGE:
            raise StegoError(f"{case.cover} and {case.stego} are different pictures. Name each stego after its cover.")

    map_on_all_cores(check, pairs, "Checking pairs")


def _hold_out_pairs(real: list[Case]) -> tuple[list[Case], list[Case]]:
    """Training and validation pairs. A handful cannot be split, and serve as both."""
    if len(real) < _FEWEST_PAIRS_TO_SPLIT:
        return real, real
    # By name, so that the pairs that several embedders made from one cover stay together.
    names = list(dict.fromkeys(case.cover.stem for case in real))
    held = set(names[: min(len(names) // 8, _MOST_VALIDATION)])
    if not held:
        return real, real
    return [case for case in real if case.cover.stem not in held], [case for case in real if case.cover.stem in held]


class _Sifter:
    """Recognises a source image by its thumbnail, so that a copy under another name, size or format counts too."""

    def __init__(self) -> None:
        self._claimed = np.empty((0, _THUMBNAIL_SIDE**2))
        self._thumbnails: dict[Case, NDArray[np.float64] | None] = {}

    def claim(self, cases: Sequence[Case]) -> None:
        self._claimed = np.vstack([self._claimed, self._readable(cases)[1]])

    def sift(self, cases: Sequence[Case], name: str, *, claim: bool = True) -> list[Case]:
        """The usable cases whose source has no other part yet."""
        readable, thumbnails = self._readable(cases)
        norms = np.square(self._claimed).sum(axis=1)
        limit = _SAME_SOURCE_DISTANCE**2 * _THUMBNAIL_SIDE**2
        free = [
            case
            for case, thumbnail in zip(readable, thumbnails, strict=True)
            if not (norms - 2 * self._claimed @ thumbnail + thumbnail @ thumbnail < limit).any()
        ]
        if len(free) < len(readable):
            notices.info(
                "Left out %d %s that are also among the pairs or test images.", len(readable) - len(free), name
            )
        if claim:
            self.claim(free)
        return free

    def _readable(self, cases: Sequence[Case]) -> tuple[list[Case], NDArray[np.float64]]:
        new = [case for case in cases if case not in self._thumbnails]
        self._thumbnails.update(zip(new, map_on_all_cores(_thumbnail, new, "Reading images"), strict=True))
        found = [(case, thumbnail) for case in cases if (thumbnail := self._thumbnails[case]) is not None]
        return [case for case, _ in found], np.array([pair[1] for pair in found]).reshape(-1, _THUMBNAIL_SIDE**2)


def _thumbnail(case: Case) -> NDArray[np.float64] | None:
    try:
        pixels = images.load(case.cover).pixels
        if min(pixels.shape[:2]) < SMALLEST_SIDE:
            raise StegoError(f"{case.cover} is smaller than {SMALLEST_SIDE}×{SMALLEST_SIDE}.")
    except StegoError as error:
        notices.warning("Skipped: %s", error)
        return None
    grey = images.to_pillow(pixels).convert("L")
    return np.asarray(grey.resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX), np.float64).ravel()
