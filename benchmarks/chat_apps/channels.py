"""What may happen to a photo on its way. It imports nothing of ours, so the mark is tested independently."""

import io
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

Photo = Image.Image
Size = tuple[int, int]


def _pillow(kernel: Image.Resampling) -> Callable[[Photo, Size], Photo]:
    return lambda photo, size: photo.resize(size, kernel)


def _opencv(kernel: int) -> Callable[[Photo, Size], Photo]:
    return lambda photo, size: Image.fromarray(cv2.resize(np.asarray(photo), size, interpolation=kernel))


def magick(photo: Photo, *options: str) -> Photo:
    photo.save(file := io.BytesIO(), "PPM")
    done = subprocess.run(["convert", "pnm:-", *options, "pnm:-"], input=file.getvalue(), capture_output=True)
    done.check_returncode()
    return Image.open(io.BytesIO(done.stdout))


# OpenCV's linear and cubic skip pixels when they reduce, and so fold fine detail into coarse.
RESAMPLERS: dict[str, Callable[[Photo, Size], Photo]] = {
    "Pillow Lanczos": _pillow(Image.Resampling.LANCZOS),
    "OpenCV area": _opencv(cv2.INTER_AREA),
    "Pillow bilinear": _pillow(Image.Resampling.BILINEAR),
    "OpenCV linear": _opencv(cv2.INTER_LINEAR),
    "ImageMagick": lambda photo, size: magick(photo, "-resize", "{}x{}!".format(*size)),
    "Pillow bicubic": _pillow(Image.Resampling.BICUBIC),
    "OpenCV cubic": _opencv(cv2.INTER_CUBIC),
}


@dataclass(frozen=True)
class Trip:
    """One trial's choices: its resampler, and a number that picks among a channel's variants."""

    resampler: str
    variant: int

    def app(self, photo: Photo, long_side: int, quality: int, kind: str = "JPEG") -> Photo:
        if (scale := long_side / max(photo.size)) < 1:
            rounded = (round, int)[self.variant % 2]  # Apps differ in this.
            width, height = (rounded(side * scale + 1e-6) for side in photo.size)
            photo = RESAMPLERS[self.resampler](photo, (width, height))
        photo.save(file := io.BytesIO(), kind, quality=quality, subsampling="4:2:0")
        return Image.open(file).convert(photo.mode)

    def chat(self, photo: Photo) -> Photo:
        return self.app(photo, 1280, 80)

    def pick(self, *options: Any) -> Any:
        return options[self.variant % len(options)]


def _grey(photo: Photo, trip: Trip) -> Photo:
    photo = trip.chat(photo)
    return trip.app(photo.convert("L") if trip.variant % 2 else magick(photo, "-colorspace", "Gray"), 1280, 80)


def _toned(photo: Photo, trip: Trip) -> Photo:
    brightness, contrast = trip.pick((1.1, 1.1), (0.9, 0.9), (1.1, 0.9), (0.9, 1.1))
    return trip.chat(
        ImageEnhance.Contrast(ImageEnhance.Brightness(trip.chat(photo)).enhance(brightness)).enhance(contrast)
    )


def _screenshot(photo: Photo, trip: Trip) -> Photo:
    shown = trip.app(photo, trip.pick(900, 1000, 750), 80).convert("RGB")
    framed = ImageOps.expand(shown, (37, 140, 83, 211), trip.pick("white", "#ece5dd", "black", "#17212b"))
    return trip.chat(framed)


def _cropped(*cuts: tuple[float, ...]) -> Callable[[Photo, Trip], Photo]:
    def crop(photo: Photo, trip: Trip) -> Photo:
        (left, top, right, bottom), (width, height) = trip.pick(*cuts), photo.size
        return trip.chat(photo.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height)))

    return crop


Channels = dict[str, Callable[[Photo, Trip], Photo]]
FOR_ALL: Channels = {
    "1600, JPEG 70": lambda photo, trip: trip.app(photo, 1600, 70),
    "1280, JPEG 80": lambda photo, trip: trip.chat(photo),
    "1080, WebP 75": lambda photo, trip: trip.app(photo, 1080, 75, "WEBP"),
    "800, JPEG 60": lambda photo, trip: trip.app(photo, 800, 60),
    "Two apps": lambda photo, trip: trip.app(
        trip.app(photo, 1600, 70), *trip.pick((1280, 80), (1080, 75, "WEBP"), (800, 60))
    ),
    "Grey": _grey,
}
FOR_SHORT: Channels = {
    "512, JPEG 50": lambda photo, trip: trip.app(photo, 512, 50),
    "Turned or mirrored": lambda photo, trip: trip.chat(photo.transpose(trip.pick(*Image.Transpose))),
    "Brightness and contrast": _toned,
}
BEYOND: Channels = {
    "Screenshot": _screenshot,
    "10% off an edge, a corner or all round": _cropped(
        (0.1, 0, 0, 0), (0.05,) * 4, (0, 0, 0, 0.1), (0, 0.05, 0.05, 0), (0.0257,) * 4, (0.1, 0.1, 0, 0)
    ),
    "10% off unevenly": _cropped((0.03, 0.01, 0.02, 0.04), (0.012, 0.07, 0.088, 0.03), (0.06, 0, 0.013, 0.03)),
}


def trips(number: int, channels: Channels) -> dict[str, Trip]:
    """For the photo with this number. Over the photos, each channel meets each resampler and each of its variants."""
    names = list(RESAMPLERS)
    return {
        channel: Trip(names[(number + index) % len(names)], number + number // len(names))
        for index, channel in enumerate(channels)
    }
