"""A `paper`, `table-1` or `steganogan` run's exported networks, applied to images of any size.

Images are (height, width, channels) in 0..255. `signs` are (height, width, depth): 1 for a bit of 1 and -1 for a 0.
Each network sees an image with its edge pixels repeated outwards, and so gives a result for every pixel.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.gan.recipes import STRENGTHS, Recipe
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.arrays import Floats
from pipelines.parallel import map_on_all_cores
from pipelines.runs.catalogue import Catalogue
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run

_TILE = 96  # Larger tiles fall out of the processor's cache.


class DenseModel:
    def __init__(self, run: Run, model_id: int) -> None:
        self.recipe: Recipe = run.recipe(Recipe)
        self.depth, self.channels = self.recipe.depth, self.recipe.channels
        self.can_refine = self.recipe.residual
        # The encoder also works a little below the strengths that it was trained on.
        self.strengths = (0.75 * STRENGTHS[0], STRENGTHS[1]) if self.recipe.residual else (1.0, 1.0)
        self._encoder, self._decoder = Network(run, "encoder", self.channels), Network(run, "decoder", self.depth)
        self._gradient = Network(run, "gradient", self.channels + self.depth)

    def encode(self, cover: NDArray[Any], signs: Floats) -> Floats:
        """One pass of the encoder: a stego of whole numbers."""
        radius = self.recipe.encoder_radius
        return _joined(self._encoder, [(cover, radius), (signs, radius)], self.channels)

    def logits(self, stego: NDArray[Any]) -> Floats:
        """Each bit's log-odds for 1 over 0."""
        return _joined(self._decoder, [(stego, self.recipe.decoder_radius)], self.depth)

    def gradient(self, stego: Floats, signs: Floats) -> tuple[Floats, Floats]:
        """The gradient of `Σ softplus(-signs · logits)` by the stego, and the logits."""
        radius, (height, width) = self.recipe.decoder_radius, stego.shape[:2]
        total = np.zeros((height + 2 * radius, width + 2 * radius, self.channels), np.float32)
        logits = np.empty(signs.shape, np.float32)
        for (rows, columns), output in _tiles(self._gradient, [(signs, 0), (stego, radius)]):
            total[_widened(rows, radius), _widened(columns, radius)] += output[..., : self.channels]
            logits[rows, columns] = output[radius:-radius, radius:-radius, self.channels :]
        # An edge pixel also answers for its copies.
        for view in (total, total.swapaxes(0, 1)):
            view[radius] += view[:radius].sum(axis=0)
            view[-radius - 1] += view[-radius:].sum(axis=0)
        return total[radius:-radius, radius:-radius], logits


def _joined(network: Network, inputs: list[tuple[NDArray[Any], int]], channels: int) -> Floats:
    result = np.empty((*inputs[0][0].shape[:2], channels), np.float32)
    for place, output in _tiles(network, inputs):
        result[place] = output
    return result


def _tiles(network: Network, inputs: list[tuple[NDArray[Any], int]]) -> Iterator[tuple[tuple[slice, ...], Floats]]:
    """Each tile's place and the network's output there. Each input comes with the border that the network needs."""
    padded = [(np.pad(plane, ((border,) * 2, (border,) * 2, (0, 0)), mode="edge"), border) for plane, border in inputs]
    places = list(itertools.product(*map(_spans, inputs[0][0].shape[:2])))

    def run(place: tuple[slice, ...]) -> Floats:
        windows = (plane[None, _widened(place[0], border), _widened(place[1], border)] for plane, border in padded)
        return np.asarray(network(*windows)[0])

    return zip(places, map_on_all_cores(run, places), strict=True)


def _spans(length: int) -> list[slice]:
    """The tiles' spans on one axis. Only the last differs in size, as LiteRT plans its memory for each size."""
    size = -(-length // -(-length // _TILE))
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _widened(span: slice, border: int) -> slice:
    """A span with its border, in the coordinates of the padded image."""
    return slice(span.start, span.stop + 2 * border)


# A released decoder is part of the format.
DENSE_MODELS = Catalogue("ganash", DenseModel, {1: SHIPPED_FOLDER / "paper"})
