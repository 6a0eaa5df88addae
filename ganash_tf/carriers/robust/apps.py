"""Stand-ins for what chat apps do to a photo. The writer tries its mark in them."""

import io
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ganash_tf.carriers.robust.view import resized
from pipelines.io import images
from pipelines.io.images import Picture, Pixels, luma_of

REC_709 = np.array([[0.2126, 0.7152, 0.0722]])  # ImageMagick's grey. Most others' is JPEG's luma.


@dataclass(frozen=True)
class App:
    long_side: int
    quality: int
    format: str = "JPEG"
    resampler: str = "area"  # Or "soft", which blurs, or "skipping", which folds fine detail into coarse.
    edit: str = ""  # Or "grey", "sRGB" or "brighter".

    def __str__(self) -> str:
        return f"{self.long_side} px {self.format} {self.quality}"

    @property
    def gain(self) -> float:
        return 1.06 if self.edit == "brighter" else 1.0

    def resize(self, pixels: Pixels, reduced: Pixels) -> Pixels:
        """`reduced` is the same picture at a middling size, from which averaging is quicker."""
        scale = min(self.long_side / max(pixels.shape[:2]), 1)
        height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
        if self.resampler == "skipping" or scale == 1:
            return resized(pixels, (height, width), cv2.INTER_LINEAR)
        small = resized(reduced, (height, width))
        if self.resampler == "soft":  # With the averaging, this blurs as a bilinear filter does.
            kernel = np.array([1, 22, 1]) / 24
            return np.atleast_3d(cv2.sepFilter2D(small, -1, kernel, kernel))
        return small

    def compress(self, pixels: Pixels, colour_tags: dict[str, Any]) -> Pixels:
        """The (height, width) luma that arrives, for pixels of the app's size."""
        if self.edit == "grey" and pixels.shape[2] == 3:
            pixels = np.atleast_3d(cv2.transform(pixels, REC_709))
        elif self.edit == "sRGB":
            pixels = images.flattened(Picture(pixels, colour_tags=colour_tags))
        elif self.edit == "brighter":
            pixels = np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=self.gain))
        # Both formats code luma apart from colour, and colour would take as long again.
        file = io.BytesIO()
        Image.fromarray(luma_of(pixels)).save(file, self.format, quality=self.quality)
        return np.asarray(Image.open(file).convert("L"))


@dataclass(frozen=True)
class Demand:
    """What a mark is made to survive."""

    # The strength is set in these: one that skips pixels, one that blurs, another codec or size, and grey.
    trials: tuple[App, App, App, App]
    checks: tuple[App, ...]  # The result must come through these.
    spare_bits: int  # Of information, for apps that are harsher than the trials.
    skipping_psnr: float  # Few apps skip pixels, so that trial may not push a mark below this.


TYPICAL = (App(1600, 70), App(1280, 80))  # WhatsApp and Signal; Telegram.
HARSH = (App(1080, 75, "WEBP"), App(800, 60))
THUMBNAIL = App(512, 50)
TO_SRGB = App(800, 85, edit="sRGB")  # A further trial, for a cover with a colour profile.

_GREY = App(800, 85, edit="grey")
SHORT = Demand(
    (App(512, 50, resampler="skipping"), App(512, 48, resampler="soft", edit="brighter"), HARSH[0], _GREY),
    checks=(*TYPICAL, *HARSH, THUMBNAIL),
    spare_bits=100,
    skipping_psnr=45,
)
# Brightening erases all but a heavy mark from white, so a mostly white cover is not held to it.
SHORT_ON_WHITE = replace(SHORT, trials=(SHORT.trials[0], replace(SHORT.trials[1], edit=""), *SHORT.trials[2:]))
MEDIUM = Demand(
    (App(800, 60, resampler="skipping"), App(800, 58, resampler="soft"), HARSH[0], _GREY),
    checks=(*TYPICAL, *HARSH),
    spare_bits=2500,
    skipping_psnr=39,
)
LONG = Demand(
    (App(1280, 80, resampler="skipping"), App(1280, 70, resampler="soft"), App(1600, 70), App(1280, 90, edit="grey")),
    checks=TYPICAL,
    spare_bits=300,
    skipping_psnr=38,
)
