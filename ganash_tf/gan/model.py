"""A trained encoder and decoder, ready to run, and the models that ship."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.recipes import Recipe
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.data.tiles import map_tiles
from pipelines.io.images import Pixels
from pipelines.runs.catalogue import Catalogue
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run

# A logit nearer to zero than this might round the other way on another processor.
MARGIN = 0.05
UNSURE = 0x80  # Set in a symbol that has such a logit.

_TILE = 128


class Model:
    def __init__(self, run: Run, model_id: int) -> None:
        self.id = model_id
        self.recipe: Recipe = run.recipe(Recipe)
        self.depth, self.channels = self.recipe.depth, self.recipe.channels
        self._encoder, self._decoder = Network(run, "encoder", self.channels), Network(run, "decoder", self.depth)
        self._bit_values = 2 ** np.arange(self.depth - 1, -1, -1, dtype=np.uint8)
        self._signs = np.where(np.arange(2**self.depth)[:, None] & self._bit_values, 1, -1).astype(np.float32)

    def embed_pixels(self, windows: Pixels, symbols: Symbols) -> Pixels:
        """For a sparse model: each window's centre pixel, changed to hold its symbol."""
        count, side = windows.shape[:2]
        message = np.zeros((count, side, side, self.depth), np.float32)
        message[:, side // 2, side // 2] = self._signs.take(symbols, axis=0)
        return self._encoder(windows, message).reshape(count, self.channels).astype(np.uint8)

    def read_pixels(self, pixels: Pixels) -> Symbols:
        """For a sparse model: the symbol in each of (count, channels) pixels."""
        return self._symbols(self._decoder(pixels[None, :, None])).reshape(-1)

    def embed_image(self, cover: Pixels, symbols: Symbols) -> Pixels:
        """One pass of the encoder that puts a (height, width) plane of symbols into every pixel."""
        radius = self.recipe.encoder_radius

        def embed(window: Pixels, plane: Symbols) -> NDArray[Any]:
            return self._encoder(_padded(window, radius), _padded(self._signs.take(plane, axis=0), radius))[0]

        return map_tiles(embed, [cover, symbols], radius=radius, tile=_TILE)

    def read_image(self, stego: Pixels) -> Symbols:
        """The symbol in every pixel."""
        radius = self.recipe.decoder_radius

        def read(window: Pixels) -> Symbols:
            return self._symbols(self._decoder(_padded(window, radius))[0])

        return map_tiles(read, [stego], radius=radius, tile=_TILE, flat=True)

    def _symbols(self, logits: NDArray[Any]) -> Symbols:
        symbols: Symbols = np.zeros(logits.shape[:-1], np.uint8)
        ones, sure = logits > 0, np.abs(logits) > MARGIN
        for bit, value in enumerate(self._bit_values):
            symbols += ones[..., bit] * value
        if not sure.all():
            symbols[~sure.all(axis=-1)] |= UNSURE
        return symbols


def _padded(window: NDArray[Any], radius: int) -> NDArray[Any]:
    """A batch of one, with the border that valid convolutions consume."""
    return np.pad(window, ((radius, radius), (radius, radius), (0, 0)), mode="edge")[None]


# Append only: a released decoder is part of the format. `decode` tries them in this order.
MODELS = Catalogue("ganash", Model, {1: SHIPPED_FOLDER / "colour", 2: SHIPPED_FOLDER / "grey"})
