"""What an image holds already, so that a command can warn of losing it, or name the command that reads it."""

from ganash_tf.baluja import label, visible
from ganash_tf.carriers import all_carriers
from ganash_tf.carriers.protocol import InputImage
from pipelines.io.files import StrPath


def holds_picture(image: InputImage) -> bool:
    """Whether it has the label that `hide` writes, with any model."""
    return not image.lossy and any(label.read(area) for view in image.views() for area in visible.areas(view))


def holds_message(image: InputImage, password: bytes | None = None, model: StrPath | None = None) -> bool:
    """Whether it holds a message under this password, for the shipped models or for `model`."""
    carriers = [*all_carriers(), *([] if model is None else all_carriers(model))]
    return any(carrier.holds_message(image, password) for carrier in carriers)
