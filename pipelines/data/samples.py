"""Photos that come with scikit-image, for use without a download."""

from importlib import resources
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


def sample_photo(name: str = "coffee.png") -> Pixels:
    """The default is a cup of coffee, 600×400 in colour, by Rachel Michetti (CC0)."""
    with resources.as_file(resources.files("skimage") / "data" / name) as path:
        return images.load(path).pixels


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
