"""Clean covers as other cameras, scanners and editors would have made them, from the photos at hand.

Each function takes and gives (height, width, 3) floats from 0 to 255.
"""

import io
from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from benchmarks.tools import drawing
from pipelines.io import images
from pipelines.io.images import Pixels

Levels: TypeAlias = NDArray[Any]

_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCC = np.array([_LUMA, ([0, 0, 1] - _LUMA) / 1.772, ([1, 0, 0] - _LUMA) / 1.402])
_CUBIC_FROM = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
_MARGIN = 8  # Cut off afterwards, with the filters' edge effects.


def crop(pixels: Pixels, side: int, random: Generator, grid: int = 1) -> Pixels:
    top, left = (random.integers(max(size - side, 0) // grid + 1) * grid for size in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + side, left : left + side])


def made(kind: str, photo: Pixels, side: int, random: Generator) -> Pixels:
    """A cover of at most side × side pixels, of one of the `KINDS`."""
    if kind == "drawing":
        return crop(images.from_pillow(drawing(random)), side, random)
    image = KINDS[kind](_rescaled(images.with_channels(photo, 3), side + 2 * _MARGIN, random), random)
    return _rounded(image[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]).astype(np.uint8)


def recompressed(pixels: Pixels, quality: int, file_format: str = "JPEG", **options: Any) -> Pixels:
    file = io.BytesIO()
    images.to_pillow(pixels).save(file, file_format, quality=quality, **options)
    return images.from_pillow(Image.open(file))


def _rescaled(photo: Pixels, side: int, random: Generator) -> Levels:
    scale = min(_between(0.6, 4, random), min(photo.shape[:2]) / side)
    part, filters = images.to_pillow(crop(photo, int(side * scale), random)), list(Image.Resampling)
    if random.random() < 0.2:  # OpenCV does not smooth first, so the photo's noise stays and turns white.
        return cv2.resize(np.asarray(part), (side, side)).astype(np.float32)
    return np.asarray(part.resize((side, side), filters[random.integers(len(filters))]), np.float32)


def _sensor(image: Levels, random: Generator, *, raw: bool = False) -> Levels:
    """A Bayer mosaic with photon and read noise, developed. A `raw` converter keeps more detail, and more noise."""
    gains = np.array([random.uniform(1.3, 2.4), 1, random.uniform(1.2, 2.2)])
    mixing = _saturation(random.uniform(1, 1.8))
    light = cv2.transform((_blurred(image, random.uniform(0.3, 1)) / 255) ** 2.2, np.linalg.inv(mixing)) / gains
    rows, columns = np.indices(image.shape[:2])
    colours = np.asarray(rows % 2 + columns % 2)
    mosaic, noise = light[rows, columns, colours].clip(0), _between(0.002, 0.08 if raw else 0.04, random)
    mosaic += random.standard_normal(mosaic.shape) * noise * np.sqrt(mosaic + _between(0.0005, 0.02, random))
    mosaic = (mosaic * gains[colours]).clip(0, 1).astype(np.float32)
    light = (_sharply_demosaicked if raw else _demosaicked)(mosaic, colours, random)
    image = 255 * cv2.transform(light, mixing).clip(0, 1) ** (1 / 2.2)
    if raw and random.random() < 0.3:  # Scaled a little, as for export or to straighten a lens.
        image = cv2.warpAffine(image, np.eye(2, 3) / random.uniform(0.97, 1.3), image.shape[1::-1], flags=_CUBIC_FROM)
    if raw and random.random() < 0.6:  # Later steps that are not linear spread a little of the noise to every pattern.
        grain = np.median(np.abs(image - _blurred(image, 1)))
        image = image + random.standard_normal(image.shape, np.float32) * grain * _between(0.08, 0.5, random)
    if raw and random.random() < 0.7:
        return image
    if random.random() < 0.4:
        image = _smooth_chroma(image, random.uniform(0.5, 2))
    if random.random() < 0.3:
        image = cv2.bilateralFilter(image, 5, _between(2, 15, random), 2)
    return _sharpened(image, random) if random.random() < 0.5 else image


def _demosaicked(mosaic: Levels, colours: NDArray[Any], random: Generator) -> Levels:
    """Bilinear or edge-aware, and often with red and blue following green's detail, as better methods have them."""
    method = cv2.COLOR_BayerRGGB2RGB_EA if random.random() < 0.5 else cv2.COLOR_BayerRGGB2RGB
    light = cv2.cvtColor((mosaic * 65535).astype(np.uint16), method).astype(np.float32) / 65535
    return _following(light[..., 1], mosaic, colours) if random.random() < 0.7 else light


def _sharply_demosaicked(mosaic: Levels, colours: NDArray[Any], random: Generator) -> Levels:
    """Green takes the curvature of red and blue, from both directions or from the smoother one."""
    estimate = np.array([[0, 0.5, 0, 0.5, 0]]) + random.uniform(0.4, 1) * np.array([[-0.25, 0, 0.5, 0, -0.25]])
    across, down = (cv2.filter2D(mosaic, -1, kernel) for kernel in (estimate, estimate.T))
    slope = np.array([[1.0, 0, -1]])
    rough = [_blurred(np.abs(cv2.filter2D(mosaic, -1, kernel)), 0.8) + 1e-5 for kernel in (slope, slope.T)]
    weight = 1 / (1 + (rough[0] / rough[1]).clip(0.05, 20) ** int(random.choice([0, 0, 2, 12])))
    green = np.where(colours == 1, mosaic, weight * across + (1 - weight) * down)
    light = _following(green, mosaic, colours)
    if random.random() < 0.5:  # Linear methods give red and blue only a part of green's detail.
        light += (
            random.uniform(0, 0.5) * (_following(0 * green, mosaic, colours) - light) * np.array([1, 0, 1], np.float32)
        )
    return light


def _following(green: Levels, mosaic: Levels, colours: NDArray[Any]) -> Levels:
    """Red and blue from their interpolated differences to green."""
    tent = np.array([0.5, 1, 0.5])
    red, blue = (green + cv2.sepFilter2D((mosaic - green) * (colours == own), -1, tent, tent) for own in (0, 2))
    return np.dstack([red, green, blue])


def _film(image: Levels, random: Generator) -> Levels:
    """Grain, which a scanner often stores as 8-bit luma and chroma."""
    grain = _blurred(random.standard_normal(image.shape, np.float32), random.uniform(0.3, 1))
    grain += random.choice([0, 0.5, 1, 3]) * grain.sum(axis=2, keepdims=True)
    image = image + grain * (_between(0.8, 7, random) / grain.std()) * _by_brightness(image, random)
    return _through_ycc(image, random) if random.random() < 0.7 else image


def _white_noise(image: Levels, random: Generator) -> Levels:
    """As from a scanner with a sensor for each colour. Any fainter, and it would be the very noise of hiding."""
    strengths = _between(1.5, 8, random) * random.uniform(0.7, 1.4, 3) * _by_brightness(image, random)
    return image + random.standard_normal(image.shape) * strengths


def _through_ycc(image: Levels, random: Generator) -> Levels:
    """Video and Photo CD keep luma and chroma in steps of more than one level."""
    if random.random() < 0.7:
        image = _smooth_chroma(image, random.uniform(0.6, 1.6))
    steps = random.uniform(1, 1.5) * np.array([1, *random.uniform(0.9, 1.3, 2)])
    image = (np.rint(image @ _TO_YCC.T / steps) * steps) @ np.linalg.inv(_TO_YCC).T
    return _toned(_rounded(image) if random.random() < 0.5 else image, random) if random.random() < 0.5 else image


def _edited(image: Levels, random: Generator) -> Levels:
    """Edits of an 8-bit image, which enlarge its rounding errors."""
    edits: list[Callable[[Levels, Generator], Levels]] = [_toned, _sharpened, _saturated, _through_ycc, _softened]
    for index in random.permutation(len(edits))[: random.integers(1, 3)]:
        image = _rounded(edits[index](image, random))
    return image


def _once_lossy(image: Levels, random: Generator) -> Levels:
    pixels, quality = image.astype(np.uint8), int(random.integers(60, 101))
    if random.random() < 0.2:
        return recompressed(pixels, quality, "WEBP", method=0)
    return recompressed(pixels, quality, subsampling=int(random.integers(3)))


def _few_colours(image: Levels, random: Generator) -> Levels:
    """A palette, mostly with dither, or fewer bits in each channel."""
    if random.random() < 0.25:
        step = 2 ** random.integers(1, 5)
        return image // step * step
    picture = images.to_pillow(image.astype(np.uint8))
    palette = picture.quantize(int(_between(16, 256, random)), Image.Quantize.FASTOCTREE)
    return np.asarray((picture.quantize(palette=palette) if random.random() < 0.7 else palette).convert("RGB"))


def _toned(image: Levels, random: Generator) -> Levels:
    curved = 255 * (image.clip(0) / 255) ** _between(0.65, 1.5, random)
    return (curved - curved.mean()) * random.uniform(0.9, 1.6) + curved.mean()


def _sharpened(image: Levels, random: Generator) -> Levels:
    return image + _between(0.2, 1.5, random) * (image - _blurred(image, random.uniform(0.6, 2)))


def _softened(image: Levels, random: Generator) -> Levels:
    return _blurred(image, _between(0.4, 3, random))


def _saturated(image: Levels, random: Generator) -> Levels:
    return image @ _saturation(_between(0.3, 2, random)).T


def _saturation(factor: float) -> Levels:
    return factor * np.eye(3) + (1 - factor) * _LUMA


def _smooth_chroma(image: Levels, spread: float) -> Levels:
    luma = (image @ _LUMA.astype(np.float32))[..., None]
    return luma + _blurred(image - luma, spread)


def _by_brightness(image: Levels, random: Generator) -> Levels:
    return ((image + 32) / 160) ** random.uniform(-0.6, 0.6)


def _blurred(image: Levels, spread: float) -> Levels:
    return cv2.GaussianBlur(image, (0, 0), spread)


def _rounded(image: Levels) -> Levels:
    return np.rint(image).clip(0, 255).astype(np.float32)


def _between(low: float, high: float, random: Generator) -> float:
    """Even on a logarithmic scale."""
    return float(low * (high / low) ** random.random())


KINDS: dict[str, Callable[[Levels, Generator], Levels]] = {
    "rescaled": lambda image, _: image,
    "sensor": _sensor,
    "raw": lambda image, random: _sensor(image, random, raw=True),
    "film": _film,
    "white noise": _white_noise,
    "edited": _edited,
    "once lossy": _once_lossy,
    "few colours": _few_colours,
}
SHARES = {
    "rescaled": 0.15, "sensor": 0.25, "film": 0.2, "white noise": 0.06, "edited": 0.17, "once lossy": 0.08,
    "few colours": 0.05, "drawing": 0.04,
}  # fmt: skip
GRAINY_SHARES = {"raw": 0.55, "film": 0.25, "edited": 0.15, "white noise": 0.05}
