"""Photos that come with scikit-image, for use without a download."""

from pathlib import Path

import numpy as np

from pipelines.io import images
from pipelines.io.images import Picture, Pixels

# For real pairs, for a pool of covers, and for testing. No photo is in two groups.
_GROUPS = (
    ("chelsea.png", "coins.png"),
    ("astronaut.png", "motorcycle_left.png", "brick.png", "grass.png", "ihc.png", "moon.png", "hubble_deep_field.jpg"),
    ("coffee.png", "camera.png", "rocket.jpg", "gravel.png"),
)
_TILE = 128
_STEREO_PAIR = ("motorcycle_left", "motorcycle_right")
_FUNCTION_NAMES = {"ihc": "immunohistochemistry", "clock_motion": "clock"}  # The others are named as their files.


def sample_photo(name: str = "coffee.png") -> Pixels:
    """A photo by its file name in scikit-image. The default is a cup of coffee, 600×400, by Rachel Michetti (CC0)."""
    from skimage import data

    stem = Path(name).stem
    if stem in _STEREO_PAIR:
        return images.load(data.stereo_motorcycle()[_STEREO_PAIR.index(stem)]).pixels
    return images.load(getattr(data, _FUNCTION_NAMES.get(stem, stem))()).pixels


def write_sample_tiles(folder: Path, *, grey: bool) -> list[list[Path]]:
    """Cut the photos into small files, and return each group's."""
    groups: list[list[Path]] = []
    for names in _GROUPS:
        groups.append([])
        for name in names:
            pixels = images.with_channels(sample_photo(name), 1 if grey else 3)
            for row, column in np.ndindex(pixels.shape[0] // _TILE, pixels.shape[1] // _TILE):
                groups[-1].append(folder / f"{Path(name).stem}-{row}-{column}.png")
                images.save(
                    Picture(pixels[row * _TILE :, column * _TILE :][:_TILE, :_TILE]), groups[-1][-1], sync=False
                )
    return groups
