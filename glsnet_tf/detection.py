"""`detect`: a trained detector's verdict on images, without Keras."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glsnet_tf import head
from glsnet_tf.calibration import Calibration, traits
from glsnet_tf.head import Floats, Head
from glsnet_tf.recipes import SMALLEST_SIDE, Recipe
from glsnet_tf.texture import tiles, with_texture
from pipelines import images, runs
from pipelines.datasets import image_files
from pipelines.errors import StegoError
from pipelines.files import StrPath
from pipelines.images import ImageSource, Pixels
from pipelines.inference import Network
from pipelines.parallel import map_on_all_cores
from pipelines.runs import Run

SHIPPED = {1: Path(__file__).parent / "models" / "grey", 3: Path(__file__).parent / "models" / "colour"}


@dataclass(frozen=True)
class Verdict:
    """`familiar` is False for an image unlike the training covers. An image that cannot be read has only an `error`."""

    path: str
    score: float | None = None
    stego: bool | None = None
    familiar: bool | None = None
    error: str | None = None


class Detector:
    def __init__(self, run: Run) -> None:
        self._run, self._network = run, Network(run, "detector")
        recipe: Recipe = run.recipe(Recipe)
        self.channels, self._texture = recipe.channels, recipe.texture

    @functools.cached_property
    def _head(self) -> dict[str, Floats]:
        return self._run.load_arrays(head.FILE)

    def judge(self, name: str, pixels: Pixels) -> Verdict:
        outputs, found = self.outputs(pixels), traits(pixels)
        try:
            calibration = Calibration(**self._run.config["calibration"])
            score = calibration.score(float(Head(**self._head)(outputs)))
            return Verdict(
                name, score, score > 0.5, pixels.shape[2] == self.channels and calibration.is_familiar(found)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise runs.damaged(self._run.folder / runs.CONFIG) from error

    def outputs(self, pixels: Pixels) -> Floats:
        """The network's mean over tiles. A grey detector takes colour one channel at a time, never as grey."""
        planes = (
            np.dsplit(pixels, 3) if pixels.shape[2] > self.channels else [images.with_channels(pixels, self.channels)]
        )

        def output(piece: Pixels) -> Floats:
            return self._network((with_texture(piece) if self._texture else piece)[None])[0].astype(np.float64)

        pieces = [plane[tile] for plane in planes for tile in tiles(plane)]
        return np.mean(map_on_all_cores(output, pieces), axis=0)


def detect(sources: ImageSource | Iterable[ImageSource], *, model: StrPath | None = None) -> list[Verdict]:
    """One verdict for each array, each file and each image under each folder."""
    found: list[ImageSource] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources:
        found += image_files(source) if not isinstance(source, np.ndarray) and Path(source).is_dir() else [source]
    custom = None if model is None else Detector(Run.open(model, "glsnet"))

    def judge(source: ImageSource) -> Verdict:
        name = "" if isinstance(source, np.ndarray) else os.fspath(source)
        try:
            pixels = _judged_pixels(source)
        except StegoError as error:
            return Verdict(name, error=str(error))
        return (custom or _shipped(pixels.shape[2])).judge(name, pixels)

    return map_on_all_cores(judge, found, "Detecting")


@functools.cache
def _shipped(channels: int) -> Detector:
    return Detector(Run.open(SHIPPED[channels], "glsnet"))


def _judged_pixels(source: ImageSource) -> Pixels:
    picture = images.load(source, upright=False)
    if min(picture.pixels.shape[:2]) < SMALLEST_SIDE:
        raise StegoError(f"{picture.name} is too small to judge: it needs {SMALLEST_SIDE}×{SMALLEST_SIDE} pixels.")
    return images.without_idle_colour(picture.pixels)
