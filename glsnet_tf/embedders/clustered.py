"""HILL with clustered directions (CMD: Li, Wang, Li, Tan and Huang, 2015). No message can be read back.

The four lattices of a 2×2 grid each take a quarter of the payload, in turn. A change costs a ninth as much if it goes
the way that the four nearest neighbours went. Colour channels have costs of their own and share the payload.
"""

import numpy as np

from pipelines.costs import hill
from pipelines.costs.payload import chances, sample, solve
from pipelines.errors import StegoError
from pipelines.io.images import Pixels

_LATTICES = (0, 0), (0, 1), (1, 1), (1, 0)
_DISCOUNT = 9


def embed(cover: Pixels, payload: float, random: np.random.Generator) -> Pixels:
    """`payload` is in bits per pixel."""
    original = np.atleast_3d(cover)
    most = np.where((cover > 0) & (cover < 255), np.log2(3, dtype=np.float32), 1).mean() * original.shape[2]
    if not 0 < payload <= most:
        raise StegoError(f"CMD's payload must be above 0 and at most {most:.3f} bits per pixel for this cover.")
    stego = original.copy()
    for top, left in _LATTICES:
        lattice = np.s_[top::2, left::2]
        values = original[lattice]
        if not values.size:
            continue
        made = np.pad(np.subtract(stego, original, dtype=np.int8, casting="unsafe"), ((1, 1), (1, 1), (0, 0)))
        lean = sum(side[lattice] for side in (made[:-2, 1:-1], made[2:, 1:-1], made[1:-1, :-2], made[1:-1, 2:]))
        cost = hill.costs(stego)[lattice]
        costs = np.stack([np.where(agrees, cost / _DISCOUNT, cost) for agrees in (lean > 0, lean < 0)])
        costs[0, values == 255] = costs[1, values == 0] = np.inf
        costs = costs.reshape(2, -1)
        scale = solve(costs, bits=payload * values.shape[0] * values.shape[1])
        stego[lattice] = values + sample(chances(costs, scale), (1, -1), random).reshape(values.shape)
    return stego.reshape(cover.shape)
