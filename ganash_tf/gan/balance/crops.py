"""Training crops for the encoder: cut where a message would go, with each pixel's reluctance to change beside it."""

import numpy as np

from ganash_tf.gan.balance import changes
from pipelines.data.batches import Cropper
from pipelines.io.images import Pixels

LEVELS_PER_NAT = 16
_PAYLOADS = 0.2, 0.9  # Bits per pixel.
_CANDIDATES = 4


class CostCropper(Cropper):
    """The last channel of a crop is λ · cost in sixteenths, with the λ of a random payload in the whole image."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.channels + 1

    def load(self, index: int, random: np.random.Generator) -> Pixels:
        from pipelines.costs import payload

        pixels = super().load(index, random)
        costs = changes.costs(pixels)
        few = costs[::3, ::3].reshape(1, -1)
        scale = payload.solve(few, bits=random.uniform(*_PAYLOADS) * few.size, ways=2)
        return np.dstack([pixels, np.minimum(costs * np.float64(scale * LEVELS_PER_NAT), 255).astype(np.uint8)])

    def corners(self, pixels: Pixels, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        rows, columns = super().corners(pixels, _CANDIDATES * count, random)
        reluctance = pixels[rows + self.size // 2, columns + self.size // 2, -1] / LEVELS_PER_NAT
        # Half the reluctance, since some changes land in calmer places, and those are the ones that show.
        chosen = np.argsort(reluctance / 2 - random.gumbel(size=len(rows)))[: (count + 1) // 2]
        return rows[chosen], columns[chosen]
