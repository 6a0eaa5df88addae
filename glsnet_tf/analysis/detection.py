"""`detect`: a trained detector's verdict on images, without Keras."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from glsnet_tf.fewshot.model import Detector, Verdict
from glsnet_tf.fewshot.recipes import SMALLEST_SIDE
from glsnet_tf.fewshot.scoring import caveat
from pipelines.data.batches import check_side
from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.images import ImageSource, Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices

SHIPPED = {1: Path(__file__).parents[1] / "models" / "grey", 3: Path(__file__).parents[1] / "models" / "colour"}


def detect(sources: ImageSource | Iterable[ImageSource], *, model: StrPath | None = None) -> list[Verdict]:
    """One verdict for each array, each file and each image under each folder."""
    found: list[ImageSource] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources:
        found += image_files(source) if not isinstance(source, np.ndarray) and Path(source).is_dir() else [source]
    custom = None if model is None else _own_detector(model)

    def judge(source: ImageSource) -> Verdict:
        name = "" if isinstance(source, np.ndarray) else os.fspath(source)
        try:
            pixels = _judged_pixels(source)
        except StegoError as error:
            return Verdict(name, error=str(error))
        return (custom or _shipped(pixels.shape[2])).judge(name, pixels)

    return map_on_all_cores(judge, found, "Detecting")


def _own_detector(model: StrPath) -> Detector:
    run = Run.open_model(model, "glsnet")
    if doubt := caveat(run):
        notices.warning("%s", doubt)
    return Detector(run)


@functools.cache
def _shipped(channels: int) -> Detector:
    return Detector(Run.open(SHIPPED[channels], "glsnet"))


def _judged_pixels(source: ImageSource) -> Pixels:
    picture = images.load(source, upright=False)
    check_side(picture.name, picture.pixels, SMALLEST_SIDE)
    return images.without_idle_colour(picture.pixels)
