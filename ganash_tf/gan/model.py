"""A trained encoder and decoder, ready to run, and the models that ship."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.phases import Phases
from ganash_tf.gan.recipes import Recipe
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.arrays import Floats
from pipelines.data.tiles import map_tiles
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.runs.catalogue import Catalogue
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run

# A logit nearer to zero than this might round the other way on another processor.
MARGIN = 0.05
UNSURE = 0x80  # Set in a symbol that has such a logit.

_TILE = 128
_WINDOWS_AT_ONCE = 512  # Keeps the encoder's activations in the processor's cache.
_GATHERED_AT_ONCE = 2**14


class Model:
    def __init__(self, run: Run, model_id: int) -> None:
        self.id = model_id
        self.recipe: Recipe = run.recipe(Recipe)
        self.depth, self.channels = self.recipe.depth, self.recipe.channels
        outputs = 3**self.channels + 1 if self.recipe.balanced else self.channels
        self._encoder, self._decoder = Network(run, "encoder", outputs), Network(run, "decoder", self.depth)
        self._bit_values = 2 ** np.arange(self.depth - 1, -1, -1, dtype=np.uint8)
        self._signs = np.where(np.arange(2**self.depth)[:, None] & self._bit_values, 1, -1).astype(np.float32)

    @cached_property
    def phases(self) -> Phases:
        return Phases(self.channels, self.depth)

    @cached_property
    def _phase_symbols(self) -> Symbols:
        """For a sparse model: what the decoder reads at each phase."""
        return self.read_pixels(self.phases.colours)

    @cached_property
    def layered_symbols(self) -> Symbols:
        """Those with their bits reversed, as the layered layout takes the decoder's last bit first."""
        return np.packbits(self._phase_symbols[:, None] & self._bit_values, axis=1, bitorder="little")[:, 0]

    @property
    def is_complete(self) -> bool:
        """For a sparse model: whether the decoder surely reads each symbol at some phase."""
        return sorted(self._phase_symbols) == list(range(self.phases.count))

    def weigh(self, image: Pixels, places: NDArray[np.uint32]) -> tuple[Floats, Floats]:
        """For a balanced model: at these flat positions, each step's balance (places, steps) and the cost's factor."""
        found = np.empty((len(places), 3**self.channels + 1), np.float32)

        def weigh_some(start: int) -> None:
            some = places[start : start + _GATHERED_AT_ONCE]
            # Filled up to whole batches, since a new size makes LiteRT plan its memory again.
            filled = np.pad(some, (0, -len(some) % _WINDOWS_AT_ONCE), "edge")
            seen = np.split(windows_at(image, filled, self.recipe.encoder_radius), len(filled) // _WINDOWS_AT_ONCE)
            found[start : start + len(some)] = np.concatenate(list(map(self._encoder, seen)))[: len(some)]

        map_on_all_cores(weigh_some, range(0, len(places), _GATHERED_AT_ONCE))
        return found[:, :-1], found[:, -1]

    def embed_pixels(self, windows: Pixels, symbols: Symbols) -> Pixels:
        """For a sparse model: each window's centre pixel, changed to hold its symbol."""
        count, side = windows.shape[:2]
        if self.recipe.balanced:
            wanted = (self._phase_symbols == symbols[:, None]).argmax(axis=1).astype(np.uint8)
            return self.phases.moved(windows[:, side // 2, side // 2], wanted)
        message = np.zeros((count, side, side, self.depth), np.float32)
        message[:, side // 2, side // 2] = self._signs.take(symbols, axis=0)
        return self._encoder(windows, message).reshape(count, self.channels).astype(np.uint8)

    def read_pixels(self, pixels: Pixels) -> Symbols:
        """For a sparse model: the symbol in each of (count, channels) pixels."""
        return self._symbols(self._decoder(pixels[None, :, None])).reshape(-1)

    def read_image(self, stego: Pixels) -> Symbols:
        """The symbol in every pixel, for the grouped layout of a run that is not sparse."""
        radius = self.recipe.decoder_radius

        def read(window: Pixels) -> Symbols:
            padded = np.pad(window, ((radius, radius), (radius, radius), (0, 0)), mode="edge")
            return self._symbols(self._decoder(padded[None])[0])

        return map_tiles(read, [stego], radius=radius, tile=_TILE, flat=True)

    def _symbols(self, logits: NDArray[Any]) -> Symbols:
        symbols: Symbols = np.zeros(logits.shape[:-1], np.uint8)
        ones, sure = logits > 0, np.abs(logits) > MARGIN
        for bit, value in enumerate(self._bit_values):
            symbols += ones[..., bit] * value
        if not sure.all():
            symbols[~sure.all(axis=-1)] |= UNSURE
        return symbols


def windows_at(image: Pixels, places: NDArray[np.uint32], radius: int) -> Pixels:
    """(places, side, side, channels): what lies around these flat positions, with the image's edges repeated."""
    (height, width, channels), side = image.shape, 2 * radius + 1
    rows, columns = np.divmod(places.astype(np.intp), width)
    tops, lefts = rows - radius, columns - radius
    found, edge = np.empty((len(places), side, side, channels), np.uint8), np.arange(len(places))
    if min(height, width) >= side:
        # Whole rows of a window are copied at once, which is several times faster than its pixels one by one.
        inner = tops.clip(0, height - side), lefts.clip(0, width - side)
        found = np.lib.stride_tricks.sliding_window_view(image, (side, side, channels))[*inner, 0]
        edge = np.flatnonzero((inner[0] != tops) | (inner[1] != lefts))
    reach = np.arange(side)
    found[edge] = image[
        (tops[edge, None] + reach).clip(0, height - 1)[..., None],
        (lefts[edge, None] + reach).clip(0, width - 1)[:, None],
    ]
    return found


# Append only: a released decoder is part of the format. `decode` tries them in this order.
MODELS = Catalogue("ganash", Model, {1: SHIPPED_FOLDER / "colour", 2: SHIPPED_FOLDER / "grey"})
