"""Trained hiding and reveal networks, ready to run on images of any size, and the models that ship."""

import functools
import hashlib
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.baluja.recipes import ABSENT, BLOCK, LEVELS, Recipe
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.data.tiles import map_tiles
from pipelines.io.images import Pixels
from pipelines.runs.catalogue import CUSTOM_ID, Catalogue
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import WEIGHTS, Run

FINGERPRINT_BIT = 1 << 31
_DITHER_PERIOD = 256


class Model:
    def __init__(self, run: Run, model_id: int) -> None:
        self.id = _fingerprint(run) if model_id == CUSTOM_ID else model_id
        self.recipe: Recipe = run.recipe(Recipe)
        self.channels = self.recipe.channels
        self.tile = 512 if self.recipe.uses_levels else 192
        self._hide, self._reveal = Network(run, "hide", self.channels), Network(run, "reveal", self.channels)

    def hide(self, cover: Pixels, secret: Pixels) -> Pixels:
        """Both have the same shape."""
        return self._run(self._hide, cover=cover, secret=secret)

    def reveal(self, stego: Pixels) -> Pixels:
        return self._run(self._reveal, stego=stego)

    def _run(self, network: Network, **planes: NDArray[Any]) -> Pixels:
        if self.recipe.uses_levels:
            planes["dither"] = dither(*next(iter(planes.values())).shape)
        names = sorted(planes)

        def on_tile(*windows: NDArray[Any]) -> NDArray[Any]:
            height, width = windows[0].shape[:2]
            filled = map(_whole_blocks, windows, names) if self.recipe.uses_levels else windows
            return network(*(window[None] for window in filled))[0, :height, :width]

        return map_tiles(on_tile, [planes[name] for name in names], radius=self.recipe.radius, tile=self.tile)


def _fingerprint(run: Run) -> int:
    """An id from a user's reveal network. Stegos carry it, as another network would silently reveal only noise."""
    arrays = run.load_arrays(WEIGHTS)
    content = b"".join(arrays[name].astype("<f4").tobytes() for name in sorted(arrays) if name.startswith("reveal/"))
    return zlib.crc32(content) | FINGERPRINT_BIT


def _whole_blocks(window: NDArray[Any], name: str) -> NDArray[Any]:
    padding = [(0, -window.shape[0] % BLOCK), (0, -window.shape[1] % BLOCK), (0, 0)]
    if not np.any(padding):
        return window
    return np.pad(window, padding, constant_values=ABSENT) if name == "dither" else np.pad(window, padding, mode="edge")


@functools.cache
def _dither_tile(channels: int) -> NDArray[np.int8]:
    stream = hashlib.shake_256(b"stego baluja dither").digest(_DITHER_PERIOD**2 * channels)
    return (np.frombuffer(stream, np.uint8) % LEVELS).astype(np.int8).reshape(_DITHER_PERIOD, _DITHER_PERIOD, channels)


def dither(height: int, width: int, channels: int) -> NDArray[np.int8]:
    """Public noise. Without it, a plain secret would turn the cover's gradients into bands."""
    return np.tile(_dither_tile(channels), (-(-height // _DITHER_PERIOD), -(-width // _DITHER_PERIOD), 1))[
        :height, :width
    ]


# Append only: a released reveal network is part of the format.
MODELS = Catalogue("baluja", Model, {1: SHIPPED_FOLDER / "baluja-colour", 2: SHIPPED_FOLDER / "baluja-grey"})
