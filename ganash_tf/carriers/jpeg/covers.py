"""Any cover as a JPEG: a JPEG's own coefficients, or what a common library makes of the pixels."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ganash_tf.carriers.jpeg import blocks
from ganash_tf.carriers.jpeg.blocks import MODES
from ganash_tf.carriers.protocol import InputImage
from pipelines.arrays import Floats
from pipelines.io import dct, images, jpeg
from pipelines.io.images import Pixels

QUALITY = 90  # Of a JPEG made from pixels.


@dataclass(frozen=True)
class Cover:
    image: jpeg.Jpeg
    luma_pixels: Pixels | None = None  # (height, width): what it was compressed from, if we did that.
    notes: tuple[str, ...] = ()

    def rounding_errors(self) -> Floats | None:
        """(whole blocks, 28): how far each unrounded coefficient lay above its value. Only the sender can know this."""
        if self.luma_pixels is None:
            return None
        luma, (rows, columns) = self.image.luma, blocks.whole_blocks(self.image)
        errors = np.empty((rows, columns, len(MODES)), np.float32)
        for row in range(rows):
            strip = dct.transform(self.luma_pixels[8 * row : 8 * row + 8, : 8 * columns] - np.float32(128))
            errors[row] = blocks.from_plane(strip, 1, columns, MODES)
        errors /= luma.table.take(MODES).astype(np.float32)
        errors -= blocks.from_plane(luma.coefficients, rows, columns, MODES).reshape(errors.shape)
        # libjpeg's transform is in integers, and a little off ours.
        return errors.clip(-0.5, 0.5, out=errors).reshape(-1, len(MODES))


# One command asks several things of an image.
_read: WeakKeyDictionary[InputImage, jpeg.Jpeg | None] = WeakKeyDictionary()
_made: WeakKeyDictionary[InputImage, Cover] = WeakKeyDictionary()


def coefficients_of(image: InputImage) -> jpeg.Jpeg | None:
    """None for another format, and for a kind of JPEG of which only the pixels can be read, such as CMYK."""
    if image not in _read:
        try:
            _read[image] = None if image.jpeg_source is None else jpeg.read(image.jpeg_source, image.name)
        except jpeg.UnusualJpegError:
            _read[image] = None
    return _read[image]


def as_jpeg(image: InputImage) -> Cover:
    if own := coefficients_of(image):
        return Cover(own)
    if image not in _made:
        _made[image] = _compressed(image)
    return _made[image]


def _compressed(image: InputImage) -> Cover:
    picture, notes = image.upright, []
    if image.format == "JPEG":
        notes.append(f"{image.name} is an unusual kind of JPEG, so it is compressed anew.")
    if picture.alpha is not None and picture.alpha.min() < 255:
        notes.append(f"A JPEG has no transparency, so the transparent parts of {image.name} are white.")
    # A JPEG can carry a profile. Other tags, which would override one, are applied to the pixels.
    profile = None if "cicp" in picture.colour_tags else picture.colour_tags.get("icc_profile")
    pixels = images.flattened(replace(picture, colour_tags={}) if profile else picture)
    compressed = jpeg.compress(pixels, QUALITY, profile=profile)
    return Cover(compressed, images.with_channels(pixels, 1)[..., 0], tuple(notes))
