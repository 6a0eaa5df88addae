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
from glsnet_tf.recipes import SMALLEST_SIDE, TILE, Recipe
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
        self._run, self._network = run, Network(run.export_path("detector"))
        self.channels: int = run.recipe(Recipe).channels

    @functools.cached_property
    def _judges(self) -> tuple[Head, Calibration]:
        try:
            return Head(**self._run.load_arrays(head.FILE)), Calibration(**self._run.config["calibration"])
        except (KeyError, TypeError) as error:
            raise runs.damaged(self._run.folder / runs.CONFIG) from error

    def judge(self, name: str, pixels: Pixels) -> Verdict:
        last_step, calibration = self._judges
        score = calibration.score(float(last_step(self.outputs(pixels))))
        return Verdict(
            name, score, score > 0.5, pixels.shape[2] == self.channels and calibration.is_familiar(traits(pixels))
        )

    def outputs(self, pixels: Pixels) -> Floats:
        """The network's mean over equal tiles. A grey detector takes colour one channel at a time, never as grey."""
        planes = (
            np.dsplit(pixels, 3) if pixels.shape[2] > self.channels else [images.with_channels(pixels, self.channels)]
        )
        rows, columns = (-(-side // TILE) for side in pixels.shape[:2])
        height, width = pixels.shape[0] // rows, pixels.shape[1] // columns
        tiles = (
            plane[row * height :, column * width :][:height, :width]
            for plane in planes
            for row, column in np.ndindex(rows, columns)
        )
        return np.mean([self._network(tile[None])[0] for tile in tiles], axis=0, dtype=np.float64)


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
