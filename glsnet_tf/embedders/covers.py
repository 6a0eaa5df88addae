"""How a file becomes the cover of a pair."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.images import Picture

DEFAULT_QUALITY = 75


@dataclass(frozen=True)
class Preparation:
    grey: bool = False
    size: int | None = None  # The side of a square, reached by nearest neighbour as in the GLSNet paper.
    quality: int = DEFAULT_QUALITY

    def __post_init__(self) -> None:
        if self.size is not None and not 0 < self.size <= images.MAX_PIXELS**0.5:
            raise StegoError(f"--size must be from 1 to {int(images.MAX_PIXELS**0.5)}.")
        jpeg.check_quality(self.quality)

    def as_picture(self, source: Path) -> Picture:
        cover = images.load(source)
        if self.grey and cover.channels == 3:
            cover = Picture(images.with_channels(cover.pixels, 1), cover.alpha)
        if self.size is None:
            return cover
        array = cv2.resize(cover.to_array(), (self.size, self.size), interpolation=cv2.INTER_NEAREST)
        resized = images.load(array.astype(np.uint8))
        return Picture(resized.pixels, resized.alpha, cover.colour_tags)

    def as_jpeg(self, source: Path) -> jpeg.Jpeg:
        """A JPEG keeps its coefficients unless it is resized: compressing twice leaves traces of its own."""
        if self.size is None and jpeg.is_jpeg(source):
            cover = jpeg.read(source)
            return jpeg.to_grey(cover) if self.grey else cover
        picture = self.as_picture(source)
        opaque = images.flattened(replace(picture, colour_tags={}))
        return jpeg.compress(opaque, self.quality, profile=picture.colour_tags.get("icc_profile"))
