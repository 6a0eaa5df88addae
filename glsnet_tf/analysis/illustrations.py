"""The pictures in a report. All show the image as it is stored, which is what places and regions refer to."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from glsnet_tf.analysis.evidence import THRESHOLD, Region
from pipelines.io import images
from pipelines.io.images import Picture

SIDE = 256
_PLANES = 3
_HOT, _OUTLINE = (230, 30, 30), (255, 200, 0)
_FAINTEST_HEAT = THRESHOLD / 2


def thumbnail(picture: Picture, side: int = SIDE) -> Image.Image:
    """As a viewer shows its colours, and never enlarged."""
    step = max(min(picture.pixels.shape[:2]) // (4 * side), 1)  # A coarse first step, for speed.
    alpha = None if picture.alpha is None else np.ascontiguousarray(picture.alpha[::step, ::step])
    coarse = Picture(np.ascontiguousarray(picture.pixels[::step, ::step]), alpha, picture.colour_tags)
    image = images.to_pillow(images.flattened(coarse))
    scale = min(side / max(image.size), 1)
    return image.resize((max(round(scale * image.width), 1), max(round(scale * image.height), 1)), reducing_gap=2)


def heat_map(picture: Picture, heat: NDArray[np.float32] | None, regions: Sequence[Region]) -> Image.Image:
    """A grey thumbnail, the redder the higher a part's score, with each region outlined."""
    image = thumbnail(picture).convert("L").convert("RGB")
    if heat is not None:
        strength = np.interp(np.nan_to_num(heat), (_FAINTEST_HEAT, 1), (0, 200)).astype(np.uint8)
        image.paste(_HOT, mask=Image.fromarray(strength).resize(image.size, Image.Resampling.NEAREST))
    scale = np.tile(np.divide(image.size, picture.pixels.shape[1::-1]), 2)
    for region in regions:
        left, top, right, bottom = (scale * region).astype(int).tolist()
        left, top = min(left, image.width - 4), min(top, image.height - 4)  # A single row must show too.
        box = left, top, max(right - 1, left + 3), max(bottom - 1, top + 3)
        ImageDraw.Draw(image).rectangle(box, outline=_OUTLINE, width=2)
    return image


def bit_planes(picture: Picture, regions: Sequence[Region]) -> Iterator[tuple[str, Image.Image]]:
    """The lowest planes with their captions. They are cut out, not scaled, since scaling would blur them to grey."""
    height, width = picture.pixels.shape[:2]
    left, top = regions[0][:2] if regions else (0, 0)
    left, top = max(min(left, width - SIDE), 0), max(min(top, height - SIDE), 0)
    window = np.s_[top : top + SIDE, left : left + SIDE]
    where = f", cut out at ({left}, {top})" if max(height, width) > SIDE else ""
    for plane in range(_PLANES):
        image = images.to_pillow((picture.pixels[window] >> plane & 1) * np.uint8(255))
        yield f"Bit {plane}{where}", image.quantize(8)  # Which has room for all its colours, in fewer bytes.
    if picture.alpha is not None:
        yield f"Bit 0 of alpha{where}", Image.fromarray(picture.alpha[window] & 1 == 1)
