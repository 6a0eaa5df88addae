"""Histograms of a JPEG's coefficients, taken apart by how large each coefficient's neighbours are.

Tools that keep the overall histogram do not keep these. Quiet places have almost no ±2, and a tool puts some there.
"""

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Suspect
from pipelines.io.dct import Coefficients

LARGEST = 7  # Larger values are counted as this.
ZERO = LARGEST  # Where a histogram has the value 0.

# A context is a range of the sum of 16 neighbours' magnitudes. These are the ranges' lower ends.
_CONTEXT_STARTS = [0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 37, 47, 60, 80]
_CONTEXT_OF_SUM = (np.searchsorted(_CONTEXT_STARTS, np.arange(256), "right") - 1).astype(np.uint8)
CONTEXTS, VALUES = len(_CONTEXT_STARTS), 2 * LARGEST + 1


def component_histograms(suspect: Suspect) -> NDArray[np.float64]:
    """(components, 8, 8, contexts, values) for a JPEG."""
    assert suspect.jpeg is not None
    return np.stack([histograms(component.coefficients) for component in suspect.jpeg.components])


def histograms(coefficients: Coefficients) -> NDArray[np.float64]:
    """(8, 8, contexts, values): how often each AC mode has each value from -7 to 7 in each context.

    The neighbours are the same mode in the eight blocks around, and the eight modes around in the same block.
    """
    import cv2

    rows, columns = len(coefficients) // 8, coefficients.shape[1] // 8
    clipped = coefficients.clip(-LARGEST, LARGEST).astype(np.int8).reshape(rows, 8, columns, 8)
    values = np.ascontiguousarray(clipped.transpose(1, 3, 0, 2))
    sizes = np.abs(values).view(np.uint8)
    sizes[0, 0] = np.maximum(sizes[0, 1], sizes[1, 0])  # A block's mean says nothing about its texture.
    sums = _ring(sizes, 0) + _ring(sizes, 2)
    cells = cv2.LUT(sums.reshape(64, -1), _CONTEXT_OF_SUM * VALUES) + (values + ZERO).view(np.uint8).reshape(64, -1)
    modes = np.broadcast_to(np.arange(64, dtype=np.uint8)[:, None], cells.shape).copy()
    shape = [64, CONTEXTS * VALUES]
    counts = cv2.calcHist([modes, cells], [0, 1], None, shape, [0, shape[0], 0, shape[1]]).astype(np.float64)
    counts[0] = 0
    return counts.reshape(8, 8, CONTEXTS, VALUES)


def magnitudes(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Histograms of the values 0 to 7, with both signs together."""
    folded = counts[..., ZERO:].copy()
    folded[..., 1:] += counts[..., ZERO - 1 :: -1]
    return folded


def _ring(sizes: NDArray[np.uint8], first_axis: int) -> NDArray[np.uint8]:
    """The sum of the eight neighbours along two axes. At an edge, the neighbour on the other side counts twice."""
    total = sizes
    for axis in (first_axis, first_axis + 1):
        lines = total.swapaxes(0, axis)
        summed = lines.copy(order="K")
        summed[1:] += lines[:-1]
        summed[:-1] += lines[1:]
        if len(lines) > 1:
            summed[0] += lines[1]
            summed[-1] += lines[-2]
        total = summed.swapaxes(0, axis)
    return total - sizes
