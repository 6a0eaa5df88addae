"""How long a message is hard to detect in a picture's pixels. docs/secrecy.md has the calibration.

A detector's lead over guessing grows with the deflection δ² = Σ β² / s⁴ (Sedighi, Cogranne and Fridrich, 2016), where β
is a pixel's chance of a change and s its noise. 1 / cost stands in for s. The figure is the payload at which δ² reaches
a fixed limit, so it grows with little more than the square root of the area.
"""

import math

import numpy as np

from ganash_tf.carriers.layered import leads
from ganash_tf.gan.balance import changes
from pipelines.costs import payload
from pipelines.io import dct, images
from pipelines.io.images import Picture, Pixels

# By channels. At one payload, detectors reached eight times the δ² in colour that they did in grey.
_MOST_DEFLECTION = {1: 0.05, 3: 0.05 / 8}
_MOST_RATE = 0.4  # Bits per pixel. Nothing above it has been shown to be hard to detect.
_OVERHEAD_BYTES = leads.overhead(depth=4)  # Colour's, which is the larger.
_MOST_REPEATS = 0.15  # In a drawing or a screenshot, even the busiest places have more.
_TESTED_SIDE, _MOST_GRID_SCORE = 512, 8.0  # In pixels, and in standard errors.
_TILE, _SEAM, _MOST_TILES = 64, 9, 100
_MOST_COST = 1e3


def discreet_bytes(picture: Picture) -> int:
    pixels, inside = _sampled(picture.pixels), _inside(picture)
    if not inside.any() or _was_a_jpeg(picture.pixels):
        return 0
    stride = int(inside.sum()) // 2**15 | 1
    costs = np.minimum(changes.costs(pixels)[inside][None, ::stride], _MOST_COST)
    area = picture.pixels[..., 0].size if picture.alpha is None else np.count_nonzero(picture.alpha)

    def deflection(scale: float) -> tuple[float, float]:
        terms = np.square(payload.chances(costs, scale, ways=2) * np.square(costs), dtype=np.float64)
        return area * terms.mean(), area * (2 * scale * costs * terms).mean()

    scale = payload.find_scale(deflection, _MOST_DEFLECTION[picture.channels], 10.0, 0.01)
    chances = payload.chances(costs, scale, ways=2)[0]
    if not chances.any() or np.average(_repeats(pixels)[inside][::stride], weights=chances) > _MOST_REPEATS:
        return 0
    rate = payload.entropy(np.stack([chances, chances, 1 - 2 * chances])) / len(chances)
    return max(int(min(rate, _MOST_RATE) * area / 8) - _OVERHEAD_BYTES, 0)


def _sampled(plane: Pixels) -> Pixels:
    """A mosaic of evenly spread tiles, or the whole of a small or thin image."""
    rows, columns = (side // _TILE for side in plane.shape[:2])
    if rows * columns <= _MOST_TILES:
        return plane
    step = math.ceil(math.sqrt(rows * columns / _MOST_TILES))
    tiles = plane[: rows * _TILE, : columns * _TILE].reshape(rows, _TILE, columns, _TILE, -1)[::step, :, ::step]
    return tiles.reshape(len(tiles) * _TILE, -1, plane.shape[2])


def _inside(picture: Picture) -> np.ndarray:
    """Which pixels of the sample are visible, and clear of the false texture at its seams."""
    alpha = np.broadcast_to(np.uint8(1), picture.pixels.shape[:2]) if picture.alpha is None else picture.alpha
    inside = _sampled(alpha[..., None])[..., 0] > 0
    if inside.shape != alpha.shape:
        rows, columns = (np.abs(np.arange(side) % _TILE - (_TILE - 1) / 2) < _TILE / 2 - _SEAM for side in inside.shape)
        inside &= rows[:, None] & columns
    return inside


def _was_a_jpeg(pixels: Pixels) -> bool:
    """Whether far more DCT coefficients are zero on the JPEG grid than beside it. Then any change would show."""
    top, left = (max(side - _TESTED_SIDE, 0) // 16 * 8 for side in pixels.shape[:2])
    luma = images.with_channels(pixels[top:, left:][:_TESTED_SIDE, :_TESTED_SIDE], 1)[..., 0].astype(np.float32)
    height, width = (max(side - 4, 0) // 8 * 8 for side in luma.shape)
    if not height * width:
        return False
    on, beside = (np.abs(dct.transform(luma[at : at + height, at : at + width])) < 0.5 for at in (0, 4))
    surplus = (on.astype(np.int8) - beside).reshape(-1, 8, width // 8, 8).sum(axis=(1, 3))
    return bool(surplus.mean() > 1 and surplus.sum() > _MOST_GRID_SCORE * np.sqrt(np.square(surplus).sum()))


def _repeats(pixels: Pixels) -> np.ndarray:
    """Whether each pixel's green or grey equals that of both its neighbours, across or down."""
    plane = np.pad(pixels[..., pixels.shape[2] // 2], 1, "edge")
    across, down = plane[1:-1, 1:] == plane[1:-1, :-1], plane[1:, 1:-1] == plane[:-1, 1:-1]
    return across[:, 1:] & across[:, :-1] | down[1:] & down[:-1]
