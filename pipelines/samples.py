"""A photo that comes with scikit-image, for use without a download."""

from importlib import resources

from pipelines import images
from pipelines.images import Pixels


def sample_photo() -> Pixels:
    """A cup of coffee, 600×400 in colour, by Rachel Michetti (CC0)."""
    with resources.as_file(resources.files("skimage") / "data" / "coffee.png") as path:
        return images.load(path).pixels
