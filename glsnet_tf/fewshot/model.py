"""A trained detector, ready to judge images without Keras."""

import functools
from dataclasses import dataclass

import numpy as np

from glsnet_tf.fewshot import head
from glsnet_tf.fewshot.calibration import Calibration, traits
from glsnet_tf.fewshot.head import Floats, Head
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.networks.texture import tiles, with_texture
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.runs import run_folder
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run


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
        self.recipe = run.recipe(Recipe)
        self.channels, self._texture = self.recipe.channels, self.recipe.texture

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
            raise run_folder.damaged(self._run.folder / run_folder.CONFIG) from error

    def outputs(self, pixels: Pixels) -> Floats:
        """The network's mean over tiles. A grey detector takes colour one channel at a time, never as grey."""
        planes = (
            np.dsplit(pixels, 3) if pixels.shape[2] > self.channels else [images.with_channels(pixels, self.channels)]
        )

        def output(piece: Pixels) -> Floats:
            return self._network((with_texture(piece) if self._texture else piece)[None])[0].astype(np.float64)

        pieces = [plane[tile] for plane in planes for tile in tiles(plane)]
        return np.mean(map_on_all_cores(output, pieces), axis=0)
