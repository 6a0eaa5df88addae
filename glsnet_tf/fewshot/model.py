"""A trained detector, ready to judge images without Keras."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glsnet_tf import features
from glsnet_tf.decision.calibration import Calibration, traits
from glsnet_tf.decision.head import Head
from glsnet_tf.decision.ridge import Linear
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.imitation.imitator import Correction, Forecast, Imitator
from glsnet_tf.inputs import views
from glsnet_tf.inputs.samples import PIECE, Samples, Window, windows
from glsnet_tf.inputs.texture import with_texture
from glsnet_tf.inputs.views import GENERATOR_GRID, TILE
from pipelines.arrays import Floats
from pipelines.io.images import Pixels
from pipelines.io.jpeg import Jpeg
from pipelines.parallel import map_on_all_cores
from pipelines.runs import run_folder
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run

GENERATOR, DETECTOR = "generator", "detector"
HEAD, FEATURES, IMITATOR = "head.npz", "features.npz", "generator.json"


@dataclass(frozen=True)
class Judgement:
    score: float  # From 0 to 1, with the threshold at a half.
    familiar: bool  # False for an image unlike the training covers.


@dataclass(frozen=True)
class Viewer:
    """Shows a piece of an image to a detector."""

    recipe: Recipe
    imitator: Imitator | None  # Its map is shown, if the recipe says so.

    @property
    def piece_side(self) -> int:
        return PIECE if self.recipe.mapped else TILE

    def pieces(self, image: Samples) -> list[Window]:
        """The pieces of the image that the tool can have changed."""
        found = list(windows(image.values, self.piece_side, image.grid))
        if self.recipe.mapped and self.imitator and self.imitator.filling:
            return [window for window in found if self.imitator.reaches(image.cut(window))] or found[:1]
        return found

    def __call__(self, piece: Samples, forecast: Forecast | None = None) -> Pixels:
        """The piece's view. Pass its `forecast` if that is known, to save working it out again."""
        if self.recipe.mapped and self.imitator:
            return views.view(piece, (forecast or Forecast(self.imitator, piece)).chances)
        if self.recipe.texture:
            return with_texture(piece.pixels())
        return views.view(piece, np.ones(piece.values.shape, np.float32))


class Detector:
    """Its output is head(network's outputs) + linear(features), each averaged over the image's tiles."""

    def __init__(self, run: Run) -> None:
        self._run, self._network = run, Network(run, DETECTOR)
        self.recipe = run.recipe(Recipe)
        with self._reading(IMITATOR):
            stored = json.loads(run.read(IMITATOR)) if self.recipe.mapped else None
            imitator = stored and Imitator.from_dict(stored, correction_by(Network(run, GENERATOR)))
        self._viewer = Viewer(self.recipe, imitator)

    @property
    def takes_jpeg(self) -> bool:
        return bool(self.recipe.qualities)

    def judge(self, image: Pixels | Jpeg) -> Judgement:
        """Give it a `Jpeg` only if it `takes_jpeg`. It raises `StegoError` for an image that it cannot judge."""
        samples, same_kind = self.recipe.domain.suspect(image)
        with self._reading(run_folder.CONFIG):
            calibration = Calibration(**self._run.config["calibration"])
            outputs = self.outputs(samples)
            score = calibration.score(sum(float(step(outputs[part])) for part, step in self.classifiers.items()))
            return Judgement(score, same_kind and calibration.is_familiar(traits(samples.pixels())))

    def outputs(self, image: Samples) -> dict[str, Floats]:
        """By part, "network" or "features": the mean over tiles, weighted by the changes that the map expects."""

        def on_piece(place: tuple[Samples, Window]) -> tuple[float, dict[str, Floats]]:
            piece = place[0].cut(place[1])
            shown = self._viewer(piece)
            tiles = [shown[window] for window in windows(shown, TILE, piece.grid)]
            weights = [float(views.chances_in(tile).sum()) if self.recipe.mapped else 1 for tile in tiles]
            # Tiles that the tool would leave alone are passed over, unless all are.
            weighted = [found for found in zip(weights, tiles, strict=True) if found[0]] or [(1e-6, tiles[0])]
            return _mean(map_on_all_cores(lambda found: (found[0], self._on_tile(found[1])), weighted))

        # A grey detector takes colour one channel at a time, as mixing them would hide the changes.
        parts = np.dsplit(image.values, image.values.shape[2] // self.recipe.channels)
        planes = [replace(image, values=values) for values in parts]
        places = [(plane, window) for plane in planes for window in self._viewer.pieces(plane)]
        return _mean(map_on_all_cores(on_piece, places))[1]

    def network_outputs(self, tile: Pixels) -> Floats:
        planes = tile[..., : self.recipe.network_planes]
        ways = [planes, planes[::-1, ::-1].swapaxes(0, 1), planes[::-1], np.rot90(planes)][: self.recipe.turns]
        # Those of one shape follow each other, as a change of shape costs the interpreter time.
        ways.sort(key=lambda way: way.shape)
        return np.mean([self._network(way[None])[0] for way in ways], axis=0, dtype=np.float64)

    def _on_tile(self, tile: Pixels) -> dict[str, Floats]:
        found = {"network": self.network_outputs(tile)} if self.recipe.design else {}
        return found | (
            {"features": features.extract(tile, self.recipe.domain.quality)} if self.recipe.features else {}
        )

    @functools.cached_property
    def classifiers(self) -> dict[str, Any]:
        found = {"network": Head(**self._run.load_arrays(HEAD))} if self.recipe.design else {}
        return found | ({"features": Linear(**self._run.load_arrays(FEATURES))} if self.recipe.features else {})

    def read_classifiers(self) -> dict[str, Any]:
        """Call it before judging in threads."""
        with self._reading(run_folder.CONFIG):
            return self.classifiers

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise run_folder.damaged(self._run.folder / name) from error


def _mean(weighted: Sequence[tuple[float, dict[str, Floats]]]) -> tuple[float, dict[str, Floats]]:
    total = sum(weight for weight, _ in weighted)
    parts: dict[str, Any] = {
        part: sum(weight / total * one[part] for weight, one in weighted) for part in weighted[0][1]
    }
    return total, parts


def by_tiles(network: Callable[[Pixels], Floats], planes: Pixels) -> Floats:
    """A generator's network on planes of any size."""
    outputs: list[list[Floats]] = []
    for window in windows(planes, TILE):
        height, width = planes[window].shape[:2]
        padding = (0, -height % GENERATOR_GRID), (0, -width % GENERATOR_GRID), (0, 0)
        outputs += [[]] * (window[1].start == 0)
        outputs[-1].append(network(np.pad(planes[window], padding, mode="symmetric")[None])[0, :height, :width])
    return np.vstack([np.hstack(row) for row in outputs])


def correction_by(network: Callable[[Pixels], Floats]) -> Correction:
    def correction(piece: Samples) -> Floats:
        output = by_tiles(network, views.generator_view(piece))
        return np.moveaxis(output.reshape(*output.shape[:2], 3, -1), 2, 0)

    return correction
