"""The small crops of a pair that a detector's network trains on."""

import numpy as np

from pipelines.io.images import Pixels


def crops_at_changes(pair: Pixels, size: int, count: int, grid: int, random: np.random.Generator) -> Pixels:
    """(count, size, size, planes) from a cover's view followed by its stego's. A crop without changes teaches nothing.

    Each crop lies around a change drawn at random, and starts at a multiple of `grid`. Only pixels, with a grid of 1,
    are turned and flipped: that would alter a JPEG's coefficients.
    """
    planes = pair.shape[2] // 2
    compared = 1 if grid > 1 else random.integers(planes - 1)  # A JPEG's coefficients, or one channel.
    changed = np.flatnonzero(pair[..., compared] != pair[..., planes + compared])
    centres = np.unravel_index(random.choice(changed if len(changed) else pair[..., 0].size, count), pair.shape[:2])
    rows, columns = (
        (centre // grid - random.integers(size // grid, size=count)).clip(0, (side - size) // grid) * grid
        for centre, side in zip(centres, pair.shape, strict=False)
    )
    crops = np.lib.stride_tricks.sliding_window_view(pair, (size, size, 2 * planes))[rows, columns, 0]
    if grid > 1:
        return crops
    return np.rot90(crops, int(random.integers(4)), axes=(1, 2))[:, :: random.choice([1, -1])]
