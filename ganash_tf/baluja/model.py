"""Trained hiding and reveal networks, ready to run on images of any size, and the models that ship."""

import functools
import hashlib
import math
import zlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ganash_tf.baluja.recipes import ABSENT, BLOCK, LEVELS, Recipe
from ganash_tf.envelope.keys import Keys
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.data.tiles import map_tiles
from pipelines.io.images import Pixels
from pipelines.runs.catalogue import CUSTOM_ID, Catalogue
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import WEIGHTS, Run

Dither: TypeAlias = NDArray[np.int8]

FINGERPRINT_BIT = 1 << 31
_LEAST_SAMPLES_IN_8_BITS = 2**21  # With fewer, converting the network takes longer than it saves.
_DITHER_PERIOD = 256
_DITHER_KEY = b"stego baluja dither"


class Model:
    def __init__(self, run: Run, model_id: int) -> None:
        self.id = _fingerprint(run) if model_id == CUSTOM_ID else model_id
        self.recipe: Recipe = run.recipe(Recipe)
        self.channels = self.recipe.channels
        self.tile = 512 if self.recipe.on_blocks else 192
        self._hide, self._reveal = Network(run, "hide", self.channels), Network(run, "reveal", self.channels)
        # The stages only refine what a linear path gives, so rounding in them hardly shows in the secret.
        self._hide_quickly = Network(run, "hide", self.channels, in_8_bits="/stage")

    def hide(self, cover: Pixels, secret: Pixels, dither: Dither | None = None) -> Pixels:
        """All have the same shape. The dither is the public one unless it is given."""
        is_large = self.recipe.uses_levels and cover.size >= _LEAST_SAMPLES_IN_8_BITS
        network = self._hide_quickly if is_large else self._hide
        return self._run(network, self.recipe.hiding_radius, dither, cover=cover, secret=secret)

    def reveal(self, stego: Pixels, dither: Dither | None = None) -> Pixels:
        return self._run(self._reveal, self.recipe.reveal_radius, dither, stego=stego)

    def _run(self, network: Network, radius: int, dither: Dither | None, **planes: NDArray[Any]) -> Pixels:
        if self.recipe.uses_levels:
            planes["dither"] = make_dither(next(iter(planes.values())).shape) if dither is None else dither
        names = sorted(planes)

        def on_tile(*windows: NDArray[Any]) -> NDArray[Any]:
            height, width = windows[0].shape[:2]
            filled = map(_whole_blocks, windows, names) if self.recipe.on_blocks else windows
            return network(*(window[None] for window in filled))[0, :height, :width]

        return map_tiles(on_tile, [planes[name] for name in names], radius=radius, tile=self.tile)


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
def _dither_tile(channels: int) -> Dither:
    stream = hashlib.shake_256(_DITHER_KEY).digest(_DITHER_PERIOD**2 * channels)
    return (np.frombuffer(stream, np.uint8) % LEVELS).astype(np.int8).reshape(_DITHER_PERIOD, _DITHER_PERIOD, channels)


def make_dither(shape: tuple[int, ...], keys: Keys | None = None) -> Dither:
    """Noise that is added to the levels. Without it, a plain secret would turn the cover's gradients into bands.

    With keys it is a key stream that never repeats, so the sums are uniform and say nothing of the levels.
    """
    height, width, channels = shape
    if keys is None:
        repeats = -(-height // _DITHER_PERIOD), -(-width // _DITHER_PERIOD), 1
        return np.tile(_dither_tile(channels), repeats)[:height, :width]
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

    key = hashlib.shake_256(_DITHER_KEY + keys.body).digest(32)
    stream = Cipher(algorithms.ChaCha20(key, nonce=bytes(16)), None).encryptor().update(bytes(math.prod(shape)))
    return np.frombuffer(stream, np.int8).reshape(shape) & (LEVELS - 1)


def with_blank_levels(cover: Pixels, dither: Dither) -> Pixels:
    """The cover with level 0 in every sample. Its change is the same noise as a secret's, but needs no network."""
    samples, remainders = np.ogrid[:256, :LEVELS]
    nearest = samples + (remainders - samples + LEVELS // 2) % LEVELS - LEVELS // 2
    table = (nearest + LEVELS * (nearest < 0) - LEVELS * (nearest > 255)).astype(np.uint8).ravel()
    return map_tiles(lambda a, b: table.take(a * np.int16(LEVELS) + b), [cover, dither], radius=0, tile=256)


# Append only: a released reveal network is part of the format.
MODELS = Catalogue("baluja", Model, {1: SHIPPED_FOLDER / "baluja-colour", 2: SHIPPED_FOLDER / "baluja-grey"})
