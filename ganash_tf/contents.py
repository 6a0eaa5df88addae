"""What an image holds already, so that a command can warn of losing it, or name the command that reads it."""

from ganash_tf import carriers
from ganash_tf.baluja import label, visible
from ganash_tf.carriers.protocol import InputImage
from pipelines.io.files import StrPath

_LEAST_PIXELS_TO_SEARCH = 500_000


def holds_picture(image: InputImage) -> bool:
    """Whether it has the label that `hide` writes without a password, with any model."""
    return not image.lossy and any(label.read(area) for view in image.views() for area in visible.areas(view))


def holds_public_message(image: InputImage, model: StrPath | None = None, *, quick: bool = False) -> bool:
    """Whether it holds a message without a password, for the shipped models or for `model`.

    Looking for a robust mark takes 0.1 s at any size, which would double a small cover's time. With `quick`, only a
    cover at least as large as a chat app's photos is searched.
    """
    found = list(carriers.readers(image, robust=False))
    if carriers.run_of(model) is not None:
        found += carriers.readers(image, model, robust=False)
    if any(carrier.holds_message(image, None) for carrier in found):
        return True
    if quick:
        image = image.glimpse(_LEAST_PIXELS_TO_SEARCH)
        if image.stored.pixels[..., 0].size < _LEAST_PIXELS_TO_SEARCH:
            return False
    return carriers.choose(None, robust=True).carrier.holds_message(image, None)
