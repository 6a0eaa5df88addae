"""UERD (Guo, Ni, Su, Tang and Shi, 2015): a JPEG coefficient is cheap if its step is small and its block is busy."""

import numpy as np

from pipelines.arrays import Floats
from pipelines.costs.filters import local_mean
from pipelines.io import dct

_LEAST_ENERGY = 1e-4


def costs(coefficients: dct.Coefficients, table: dct.Table) -> Floats:
    """step / (E + ¼·Σ E of the eight neighbours), where a block's E = Σ |coefficient|·step over its AC modes.

    The DC's step counts as the mean of the two steps beside it.
    """
    height, width = coefficients.shape
    sizes = dct.times_table(np.abs(coefficients), table)
    sizes[::8, ::8] = 0
    energy = sizes.reshape(-1, 8, width).sum(axis=1).reshape(height // 8, -1, 8).sum(axis=2)
    around = np.maximum(0.75 * energy + 2.25 * local_mean(energy, 3), _LEAST_ENERGY)
    steps = table.astype(np.float32)
    steps[0, 0] = (steps[0, 1] + steps[1, 0]) / 2
    np.divide(np.tile(steps, width // 8), around.repeat(8, axis=1)[:, None], out=sizes.reshape(-1, 8, width))
    return sizes
