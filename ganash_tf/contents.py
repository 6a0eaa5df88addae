"""What an image holds already, so that a command can warn of losing it, or name the command that reads it."""

from ganash_tf import carriers
from ganash_tf.baluja import label, visible
from ganash_tf.carriers.protocol import InputImage
from pipelines.io.files import StrPath


def holds_picture(image: InputImage) -> bool:
    """Whether it has the label that `hide` writes without a password, with any model."""
    return not image.lossy and any(label.read(area) for view in image.views() for area in visible.areas(view))


def holds_public_message(image: InputImage, model: StrPath | None = None) -> bool:
    """Whether it holds a message without a password, for the shipped models or for `model`."""
    runs = dict.fromkeys([None, carriers.run_of(model)])
    return any(carrier.holds_message(image, None) for run in runs for carrier in carriers.readers(image, run))
