"""A picture as a `Medium`: its stages are the four 2×2 lattices of pixels, and the decoder gives the symbols."""

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.balance.changes import LATTICES
from ganash_tf.gan.model import Model
from pipelines.data.keyed_order import KeyedOrder, Positions
from pipelines.io.images import Picture


class PixelMedium:
    label = b"pixels"

    def __init__(self, model: Model, picture: Picture) -> None:
        self.model, self.depth, self.pixels = model, model.depth, picture.pixels
        self._shapes = [picture.pixels[top::2, left::2].shape[:2] for top, left in LATTICES]
        self._usable = [None if picture.alpha is None else picture.alpha[top::2, left::2] for top, left in LATTICES]
        self.sizes = [
            height * width if usable is None else int(np.count_nonzero(usable))
            for (height, width), usable in zip(self._shapes, self._usable, strict=True)
        ]

    def order(self, stage: int, key: bytes, taken: Positions | None = None) -> KeyedOrder:
        height, width = self._shapes[stage]
        return KeyedOrder(height, width, key, self._usable[stage], taken)

    def read(self, stage: int, positions: Positions) -> Symbols:
        found = self.pixels.reshape(-1, self.model.channels).take(self.places(stage, positions), axis=0)
        return self.model.layered_symbols.take(self.model.phases.of(found))

    def places(self, stage: int, positions: Positions) -> NDArray[np.uint32]:
        """From positions in a lattice to positions in the picture."""
        (top, left), across, width = LATTICES[stage], self._shapes[stage][1], self.pixels.shape[1]
        return 2 * (positions + positions // across * (width - across)) + (top * width + left)
