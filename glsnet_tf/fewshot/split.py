"""Which images play which part in training a detector. No image, or copy of one, plays two."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glsnet_tf.embedders import Embedder, make_embedder
from glsnet_tf.embedders.pairs import make_pairs
from glsnet_tf.inputs.domain import SMALLEST_SIDE, Domain
from glsnet_tf.inputs.samples import Pair
from pipelines.data import pairs
from pipelines.data.batches import check_side
from pipelines.data.datasets import all_image_files, fetched_folder, locate
from pipelines.data.pairs import MismatchError
from pipelines.data.samples import write_sample_tiles
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.measure.metrics import absolute_difference
from pipelines.parallel import map_on_all_cores
from pipelines.runs.stored_split import StoredSplit
from pipelines.terminal import notices

DEFAULT_PAIRS = 5
_PARTS = ("real", "pool", "validation", "test")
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

    @property
    def files(self) -> tuple[Path, Path]:
        """The cover's file and the stego's. The case must have a stego."""
        assert self.stego
        return self.cover, self.stego

    def load(self, domain: Domain) -> Pair:
        return domain.pair(*self.files)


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
class Split:
    real: list[Case]  # The only real stegos that training sees.
    pool: list[Case]  # Clean images for the generator to work on.
    validation: list[Case]  # For the threshold: clean images, or some of the real pairs when there is no generator.
    test: list[Case]
    test_embedder: Embedder | None = None  # Makes real stegos for test cases that have none.

    def stored(self) -> StoredSplit:
        files = {name: [tuple(filter(None, (c.cover, c.stego))) for c in getattr(self, name)] for name in _PARTS}
        return StoredSplit.of(files)


def by_folder(pairs: Sequence[Case]) -> list[list[Case]]:
    folders: dict[Path, list[Case]] = {}
    for case in pairs:
        folders.setdefault(case.files[1].parent, []).append(case)
    return list(folders.values())


def default_covers() -> list[str]:
    return ["bossbase"] if fetched_folder("bossbase") else []


def draw(request: Request, *, generates: bool, seed: int, scratch: Path) -> Split:
    """Share the images out at random. Sample photos are written under `scratch`. `with_stegos` completes the split."""
    random = np.random.default_rng(seed)
    sifter = _Sifter()
    given = [case for source in request.sources for case in _training_pairs(source)]
    test = _named_test_cases(request)
    if not request.test:
        test = [
            Case(*pair) for name in request.sources for pair in pairs.pairs_in(locate(name), "test", or_whole=False)
        ]

    pair_covers = None
    if request.uses_samples and (generates or not given):
        notices.info(
            "Using built-in sample photos, which are too few for a dependable detector. "
            "For real data run `stego data fetch bossbase`, or pass --covers."
        )
        colour = any(images.load(case.cover).channels == 3 for case in given[:DEFAULT_PAIRS])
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
        real, spare = _take_pairs(_shuffled(given, random), count)
        sifter.claim(real)
        test = sifter.sift(test or spare[:_MOST_HELD_OUT], "test images")
    else:
        test = sifter.sift(test, "test images")
        candidates = sifter.sift(_shuffled(pair_covers, random) if pair_covers else covers, "covers", claim=False)
        real, spare = _take(candidates, request.pairs or DEFAULT_PAIRS, "covers")
        covers = covers if pair_covers else spare
        sifter.claim(real)
    if request.test and not test:
        raise StegoError("None of the --test images is both usable and new to this run. Give others.")
    if not test:
        held_out = covers[: min(len(covers) // 5, _MOST_HELD_OUT)] if generates else covers[:_MOST_HELD_OUT]
        test, covers = sifter.sift(held_out, "test images"), covers[len(held_out) :]

    if not generates:
        real, validation = _hold_out_pairs(real)
        return Split(real, [], validation, test)
    covers = sifter.sift(covers, "covers", claim=False)
    if len(covers) < 10:
        raise StegoError(
            f"Only {len(covers)} covers are left beside the pairs and test images. Pass --covers with more."
        )
    size = min(max((len(covers) + len(real)) // 8, 4), _MOST_VALIDATION)
    sifter.claim(covers[:size])
    return Split(real, sifter.sift(covers[size:], "covers", claim=False), covers[:size], test)


def restore(stored: StoredSplit, request: Request, scratch: Path) -> Split:
    """The split that a run began with, as `draw` gave it. Only images named by --test can join it."""
    candidates = all_image_files(request.sources + request.covers + request.test)
    for grey in (True, False) if request.uses_samples else ():
        (folder := scratch / f"samples-{grey}").mkdir()
        candidates += itertools.chain(*write_sample_tiles(folder, grey=grey))
    parts = stored.find(candidates)[0]
    real, pool, validation, test = ([Case(*entry[:2]) for entry in parts.get(name, ())] for name in _PARTS)
    split = Split(real, pool, validation, test)
    if not (split.real and split.validation):
        raise StegoError("The images that this run began with are gone. Give their new place, or start a new run.")
    if not request.test:
        return split
    sifter = _Sifter()
    sifter.claim(split.real + split.pool + split.validation)
    return replace(split, test=sifter.sift(_named_test_cases(request), "test images"))


def with_stegos(split: Split, embedder: str | None, seed: int, scratch: Path) -> Split:
    """The split with every pair checked. An `embedder` first makes the real stegos, under `scratch`."""
    if embedder:
        real, validation = _embed(split.real, embedder, seed, scratch / "pairs"), split.validation
        if validation == split.real:
            validation = real
        elif not split.pool:
            validation = _embed(validation, embedder, seed + 1, scratch / "validation-pairs")
        test_embedder = make_embedder(embedder, secrets=[case.cover for case in split.test])
        split = replace(split, real=real, validation=validation, test_embedder=test_embedder)
    known = [case for case in dict.fromkeys(split.real + split.validation) if case.stego]
    map_on_all_cores(_check_pair, known, "Checking pairs")
    usable = map_on_all_cores(_is_usable, split.test, "Checking test pairs")
    return replace(split, test=list(itertools.compress(split.test, usable)))


def _shuffled(cases: list[Case], random: np.random.Generator) -> list[Case]:
    return [cases[index] for index in random.permutation(len(cases))]


def _take(cases: list[Case], count: int, name: str) -> tuple[list[Case], list[Case]]:
    if not 0 < count <= len(cases):
        raise StegoError(f"--pairs is {count}, but there are {len(cases)} {name} to draw from. Ask for 1 to that many.")
    return cases[:count], cases[count:]


def _take_pairs(cases: list[Case], count: int) -> tuple[list[Case], list[Case]]:
    """From each folder in turn, so that no tool is missed. Spare pairs stand in for unreadable ones."""
    queue = [case for turn in itertools.zip_longest(*by_folder(cases)) for case in turn if case]
    real, spare = _take(queue, count, "pairs")
    for index in range(count):
        while spare and not _is_usable(real[index]):
            real[index] = spare.pop(0)
    return real, spare


def without_files_of(split: Split, earlier: StoredSplit | None, name: object) -> Split:
    """The split without the test images that another run has learned from."""
    if earlier is None:
        notices.warning(
            "%s did not store which files it trained on. Make sure that no test image was among them.", name
        )
        return split
    known = earlier.among(_PARTS[:-1], (case.cover for case in split.test))
    if known:
        notices.info("Left out %d test images that %s has learned from.", len(known), name)
    return replace(split, test=[case for case in split.test if case.cover not in known])


def _training_pairs(source: str) -> list[Case]:
    if found := pairs.pairs_in(locate(source), "train"):
        return [Case(*pair) for pair in found]
    raise StegoError(
        f"{source} is not a pairs folder. It needs cover/ and stego/ with files named alike, or 1.png and 1_stego.png."
    )


def _named_test_cases(request: Request) -> list[Case]:
    """The pairs of each --test folder or, where it has none, its images as covers."""
    cases: list[Case] = []
    for source in request.test:
        cases += [Case(*pair) for pair in pairs.pairs_in(locate(source), "test")] or map(
            Case, all_image_files([source])
        )
    return cases


def _embed(covers: list[Case], embedder: str, seed: int, folder: Path) -> list[Case]:
    manifest = make_pairs([case.cover for case in covers], embedder, folder, seed=seed)
    if manifest["skipped"]:
        raise StegoError(f"{embedder} could not make every pair. {manifest['skipped'][0]['cause']}")
    return _training_pairs(str(folder))


def _check_pair(case: Case) -> None:
    cover, stego = (picture.pixels for picture in pairs.load_pair(*case.files))
    check_side(case.cover, cover, SMALLEST_SIDE)
    change = absolute_difference(cover, stego)
    if not change.any():
        raise MismatchError(f"{case.cover} and {case.stego} are identical. The stego must hold a message.")
    if change.mean() > _LARGEST_MEAN_CHANGE:
        raise MismatchError(f"{case.cover} and {case.stego} are different pictures. Name each stego after its cover.")


def _is_usable(case: Case) -> bool:
    """An unreadable pair is skipped. A false one is refused, as it would give a wrong detector or wrong figures."""
    try:
        if case.stego:
            _check_pair(case)
    except MismatchError:
        raise
    except StegoError as error:
        notices.warning("Skipped: %s", error)
        return False
    return True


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
        """Note that these images have a part, so that `sift` leaves out their copies."""
        self._claimed = np.vstack([self._claimed, self._readable(cases)[1]])

    def sift(self, cases: Sequence[Case], name: str, *, claim: bool = True) -> list[Case]:
        """The readable cases that show none of the claimed images. With `claim`, they are then claimed too."""
        readable, thumbnails = self._readable(cases)
        norms = np.square(self._claimed).sum(axis=1)
        limit = _SAME_SOURCE_DISTANCE**2 * _THUMBNAIL_SIDE**2
        free = [
            case
            for case, thumbnail in zip(readable, thumbnails, strict=True)
            if not (norms - 2 * self._claimed @ thumbnail + thumbnail @ thumbnail < limit).any()
        ]
        if len(free) < len(readable):
            notices.info("Left out %d %s that already have another part in the run.", len(readable) - len(free), name)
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
        check_side(case.cover, pixels, SMALLEST_SIDE)
    except StegoError as error:
        notices.warning("Skipped: %s", error)
        return None
    grey = images.to_pillow(pixels).convert("L")
    return np.asarray(grey.resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX), np.float64).ravel()
