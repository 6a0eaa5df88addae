"""The part of a lossless image that the tests read."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glsnet_tf.analysis.evidence import Suspect
from pipelines.errors import StegoError
from pipelines.io.images import Pixels

LEAST_SIDE = 32
_MOST_PIXELS = 1536**2
_RUN = 32


@dataclass(frozen=True)
class Survey:
    """Some rows and columns of an image, pushed together. The seams count as edges, which the tests allow for."""

    pixels: Pixels
    rows: NDArray[np.intp]  # Where each is in the image.
    columns: NDArray[np.intp]


def exact_pixels(suspect: Suspect) -> Pixels | None:
    """The samples as the file stores them, or None for a lossy format, in which no tool can choose them."""
    if suspect.format == "JPEG" or suspect.picture.lossy:
        return None
    pixels = suspect.pixels
    if changes := [change for change in suspect.picture.changes if "frames" not in change]:
        reason = f"they are not stored as 8-bit grey or RGB ({changes[0]})"
    elif min(pixels.shape[:2]) < LEAST_SIDE:
        reason = f"the image is under {LEAST_SIDE} pixels wide or high"
    elif pixels.shape[2] == 3 and suspect.content and Image.open(io.BytesIO(suspect.content)).mode in ("P", "PA"):
        reason = "they come from a palette"
    else:
        return pixels
    raise StegoError(f"The statistics of the pixels were not checked: {reason}.")


def survey(pixels: Pixels) -> Survey:
    """All of a small image. Runs start at multiples of 8, so that the blocks of a JPEG stay whole."""
    height, width = pixels.shape[:2]
    if height * width <= _MOST_PIXELS:
        return Survey(pixels, np.arange(height), np.arange(width))
    columns = _lines(width, max(int(_MOST_PIXELS**0.5), _MOST_PIXELS // height))
    rows = _lines(height, max(_MOST_PIXELS // len(columns), 8 * _RUN))
    return Survey(pixels.take(rows, 0).take(columns, 1), rows, columns)


def _lines(length: int, most: int) -> NDArray[np.intp]:
    """About `most` indices: both ends whole, since tools start there, and evenly spread runs between."""
    if length <= most:
        return np.arange(length)
    runs, end = most // _RUN, most // _RUN // 8
    between = np.linspace(end, length // _RUN - end, runs - 2 * end, endpoint=False).astype(np.intp)
    middle = np.add.outer(_RUN * between, np.arange(_RUN)).ravel()
    return np.r_[: _RUN * end, middle, _RUN * (length // _RUN - end) : length]


def cell_sums(
    values: NDArray[np.float32], rows: NDArray[np.intp], columns: NDArray[np.intp], side: int
) -> NDArray[np.float32]:
    """Sums of a surveyed (rows, columns) plane on a grid over the whole image, with cells at least `side` wide."""
    for axis, lines in enumerate((rows, columns)):
        cells = np.clip(len(lines) // side, 1, 24)
        starts = np.searchsorted(lines, np.arange(cells) * (lines[-1] + 1) // cells)
        values = np.add.reduceat(values, starts, axis)
    return values
