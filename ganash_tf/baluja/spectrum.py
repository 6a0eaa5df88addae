"""Where the default networks start from: a block's cosine transform, scaled by how strong each term is in photos."""

import numpy as np
from numpy.typing import NDArray

from ganash_tf.baluja.recipes import BLOCK


def _cosine_basis(size: int) -> NDArray[np.float64]:
    """The orthonormal DCT-II, one frequency in each column."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(size)))
    return basis / np.linalg.norm(basis, axis=0)


class Spectrum:
    """The first assignment of a secret block's DCT terms to a cover block's samples, which are called slots.

    `analysis` (size, size) turns a block, flattened in (row, column, channel) order, into its terms, in units of one
    level; `synthesis` is its inverse. Slot i holds term i, so a block that the image's edge cuts short keeps its low
    frequencies. The weakest terms are dropped, and their `fine_slots` hold the rounding errors of the strongest
    `coarse_slots`. Both lists run from strong to weak.
    """

    def __init__(self, channels: int) -> None:
        self.size = BLOCK * BLOCK * channels
        frequency = np.add.outer(np.arange(BLOCK), np.arange(BLOCK))
        # The size of one level, from rough deviations of the terms in training photos.
        contrast, brightness = ([28.0], [128.0]) if channels == 1 else ([50.0, 10.0, 6.0], [222.0, 120.0, 60.0])
        steps = np.multiply.outer(1 / np.maximum(frequency, 1), contrast)
        steps[0, 0] = brightness
        basis = np.kron(np.kron(_cosine_basis(BLOCK), _cosine_basis(BLOCK)), _cosine_basis(channels))
        self.analysis, self.synthesis = basis / steps.ravel(), (basis * steps.ravel()).T
        refined = self.size // (4 if channels == 1 else 3)
        self.coarse_slots, self.fine_slots = np.split(np.argsort(-steps.ravel(), kind="stable"), [self.size - refined])
