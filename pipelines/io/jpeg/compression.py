"""New JPEGs, with the headers that libjpeg gives them, and the quality behind a table."""

import functools
import io
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.dct import Table
from pipelines.io.jpeg.image import Jpeg
from pipelines.io.jpeg.markers import APP1
from pipelines.io.jpeg.reading import read

_LONGEST_SIDE = 65500


def check_quality(quality: object) -> None:
    if isinstance(quality, bool) or not isinstance(quality, int | np.integer) or not 1 <= quality <= 100:
        raise StegoError("The JPEG quality must be a whole number from 1 to 100.")


def compress(pixels: images.Pixels, quality: int, *, profile: bytes | None = None) -> Jpeg:
    """What Pillow saves for (height, width, 1 or 3) pixels: baseline, with chroma at half the size both ways."""
    check_quality(quality)
    return _saved_by_pillow(pixels, quality=int(quality), icc_profile=profile)


def to_grey(image: Jpeg) -> Jpeg:
    """The luma alone, with its coefficients unchanged."""
    if len(image.components) == 1:
        return image
    luma = image.luma
    blank = _saved_by_pillow(np.zeros((image.height, image.width), np.uint8), qtables=[luma.table.ravel().tolist()])
    if blank.luma.coefficients.shape != luma.coefficients.shape:
        raise StegoError("This JPEG stores its luma at less than full size. Save it as an ordinary JPEG first.")
    # The colour profile does not describe a grey image, so only the orientation is kept.
    metadata = (*blank.metadata, *(segment for segment in image.metadata if segment.marker == APP1))
    return replace(blank.with_luma(luma.coefficients), orientation=image.orientation, metadata=metadata)


def _saved_by_pillow(pixels: images.Pixels, **options: Any) -> Jpeg:
    if max(pixels.shape[:2]) > _LONGEST_SIDE:
        raise StegoError(f"A JPEG's sides can be at most {_LONGEST_SIDE} pixels. Use a smaller image.")
    file = io.BytesIO()
    images.to_pillow(np.atleast_3d(pixels)).save(file, "JPEG", **options)
    return read(file.getvalue())


def quality(table: Table) -> int:
    """The quality, from 1 to 100, at which libjpeg's luma table is nearest to this one."""
    return 1 + int(np.square(np.log(_luma_tables() / table)).sum(axis=(1, 2)).argmin())


def luma_table(quality: int) -> Table:
    """libjpeg's, for a quality from 1 to 100."""
    check_quality(quality)
    return _luma_tables()[quality - 1].copy()


@functools.cache
def _luma_tables() -> NDArray[np.int64]:
    """(100, 8, 8). Each quality scales the table of quality 50 by a percentage."""
    base = compress(np.zeros((8, 8, 1), np.uint8), 50).luma.table
    percentages = [5000 // level if level < 50 else 200 - 2 * level for level in range(1, 101)]
    return ((np.multiply.outer(percentages, base) + 50) // 100).clip(1, 255)
