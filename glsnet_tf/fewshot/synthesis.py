"""The second stage: the pairs that a detector learns from, each made once and kept in a scratch folder."""

import itertools
import shutil
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glsnet_tf import features
from glsnet_tf.fewshot.generating import Generator
from glsnet_tf.fewshot.model import Viewer
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.fewshot.split import Case
from glsnet_tf.imitation.imitator import Forecast, Imitator
from glsnet_tf.inputs.crops import at_least, crops_of_pair
from glsnet_tf.inputs.samples import Pair, Samples, windows
from glsnet_tf.inputs.views import TILE
from pipelines.arrays import Floats
from pipelines.data.batches import Cropper
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.parallel import core_count, map_on_all_cores
from pipelines.terminal import notices, progress_bar

MOST_EXAMPLES, FEWEST_EXAMPLES = 10_000, 48
_MOST_BYTES = 3 * 2**30
_MOST_ROUNDS = 8  # Of stegos for each cover: more teach little.
_MOST_TILES_PER_PIECE = 6
_CROPS_PER_VISIT = 12
# An example's file begins with this. NumPy's own header needs Python's parser, which can fail in threads on 3.11.
_SHAPE = struct.Struct("3I")


@dataclass(frozen=True)
class Synthesiser:
    recipe: Recipe
    generator: Generator

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.recipe, self.generator.imitator)

    def stego(self, cover: Samples, random: np.random.Generator, forecast: Forecast | None = None) -> Samples:
        if self.generator.regress:
            return self.generator.regress(cover)
        return (forecast or Forecast(self._tool(random), cover)).stego(random)

    def pair(self, case: Case, random: np.random.Generator) -> tuple[Pair, Forecast | None]:
        """A piece of the case: with its real stego if it has one, and otherwise with a generated one."""
        whole, tool = case.load(self.recipe.domain) if case.stego else None, self._tool(random)
        cover = whole.cover if whole else Samples.of(self.recipe.domain.cover(case.cover, random))
        pieces = self.viewer.pieces(cover)
        if self.generator.others:  # No map says where this tool has been.
            changes = whole.changes if whole else None
            pieces = [w for w in pieces if (tool.reaches(cover.cut(w)) if changes is None else changes[w].any())]
        window = pieces[random.integers(len(pieces))]
        if whole:
            return whole.cut(window), None
        piece = cover.cut(window)
        forecast = None if self.generator.regress else Forecast(tool, piece)
        return Pair(piece, self.stego(piece, random, forecast)), forecast

    def varies(self, case: Case) -> bool:
        """Whether another round gives another pair. A real or regressed stego is fixed, so only its pieces differ."""
        if not (case.stego or self.generator.regress):
            return True
        return max(images.load(case.cover).pixels.shape[:2]) > self.viewer.piece_side

    def _tool(self, random: np.random.Generator) -> Imitator:
        tools = self.generator.tools
        return tools[random.integers(len(tools))].imitator

    def examples(self, case: Case, random: np.random.Generator, *, again: bool) -> list[Pixels]:
        """A piece's tiles with the most changes, each as the cover's view followed by the stego's.

        Asked `again`, a case that can only repeat itself gives none.
        """
        if again and not self.varies(case):
            return []
        pair, forecast = self.pair(case, random)
        shown, changes = np.dstack([self.viewer(pair.cover, forecast), self.viewer(pair.stego)]), pair.changes
        tiles = sorted(windows(shown, TILE, pair.cover.grid), key=lambda tile: -np.count_nonzero(changes[tile]))
        return [shown[tile] for tile in tiles[:_MOST_TILES_PER_PIECE] if changes[tile].any() or tile == tiles[0]]


def rounds(cases: Sequence[Case]) -> Iterator[Case]:
    """Every case, several times over: each time it gives another stego, or another piece."""
    return itertools.chain(*[cases] * _MOST_ROUNDS)


def store_examples(
    synthesiser: Synthesiser, cases: Sequence[Case], folder: Path, *, count: int, seconds: float, seed: int
) -> list[Path]:
    """About `count` examples, or as many as the time and the disk allow."""
    folder.mkdir()
    deadline, room = time.monotonic() + seconds, min(_MOST_BYTES, shutil.disk_usage(folder).free // 2)
    spent: set[Case] = set()

    def store(numbered: tuple[int, Case]) -> list[Path]:
        number, case = numbered
        if case in spent:
            return []
        try:
            made = synthesiser.examples(case, np.random.default_rng([seed, 0, number]), again=number >= len(cases))
        except StegoError as error:
            notices.warning("Skipped: %s", error)
            made = []
        if not made:
            spent.add(case)
        paths = [folder / f"{number}-{index}" for index in range(len(made))]
        for path, example in zip(paths, made, strict=True):
            path.write_bytes(_SHAPE.pack(*example.shape) + example.tobytes())
        return paths

    files: list[Path] = []
    queue = enumerate(rounds(cases))
    with progress_bar() as bar:
        task = bar.add_task("Generating", total=count, detail="")
        while len(files) < FEWEST_EXAMPLES or (len(files) < count and room > 0 and time.monotonic() < deadline):
            # No case is in a chunk twice, so a spent one is known before its next turn.
            if not (chunk := list(itertools.islice(queue, min(4 * core_count(), len(cases))))):
                break
            made = list(itertools.chain(*map_on_all_cores(store, chunk)))
            files += made
            room -= sum(path.stat().st_size for path in made)
            bar.update(task, completed=len(files))
    if not files:
        raise StegoError("None of the covers can be used. Fix the files named above, then pass --resume.")
    return files[: max(count, FEWEST_EXAMPLES)]  # So that the number of cores changes nothing.


def _read_example(path: Path) -> Pixels:
    content = bytearray(path.read_bytes())
    return np.frombuffer(content, np.uint8, offset=_SHAPE.size).reshape(_SHAPE.unpack_from(content))


def load_example(path: Path) -> list[Pixels]:
    """The cover's view and the stego's."""
    return np.dsplit(_read_example(path), 2)


def features_of(examples: Sequence[Path], recipe: Recipe, stop: threading.Event) -> Floats:
    """(examples, 2, features) in float16. Once `stop` is set, it makes do with those that it has."""

    def extract(path: Path) -> list[Floats]:
        return [features.extract(view, recipe.domain.quality) for view in load_example(path)]

    found = np.empty((len(examples), *np.shape(extract(examples[0]))), np.float16)
    for start in range(0, len(examples), FEWEST_EXAMPLES):
        if start and stop.is_set():
            return found[:start]
        part = slice(start, start + FEWEST_EXAMPLES)
        found[part] = map_on_all_cores(extract, examples[part])
    return found


class ExampleCropper(Cropper):
    """Crops whose planes are the cover's view and then the stego's, so that both share one turn and flip."""

    def __init__(self, examples: Sequence[Path], recipe: Recipe) -> None:
        super().__init__(examples, recipe.crop, 2 * recipe.planes)
        self._jpeg = bool(recipe.qualities)

    def crops(self, index: int, seed: int) -> Pixels:
        pair = at_least(_read_example(self.files[index]), self.size)
        count = min(pair.shape[0] * pair.shape[1] // self.size**2, _CROPS_PER_VISIT)
        return crops_of_pair(pair, self.size, count, np.random.default_rng(seed), jpeg=self._jpeg)
