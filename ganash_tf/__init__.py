"""Hiding: bytes in a photo (GANash), and a picture in a picture (Baluja-Net). Keras loads only for training."""

from typing import TYPE_CHECKING

from ganash_tf.envelope.frame import MAX_MESSAGE_BYTES
from ganash_tf.messages import Capacity, capacities, capacity, decode, decode_files, encode
from pipelines.errors import NoMessageError, StegoError, TooLongError
from pipelines.late_imports import late_names

if TYPE_CHECKING:
    from ganash_tf.baluja.train import train_baluja
    from ganash_tf.demonstration import demo
    from ganash_tf.gan.train import train
    from ganash_tf.pictures import Hidden, hide, reveal
    from pipelines.train.options import TrainingOptions

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Capacity",
    "Hidden",
    "NoMessageError",
    "StegoError",
    "TooLongError",
    "TrainingOptions",
    "capacities",
    "capacity",
    "decode",
    "decode_files",
    "demo",
    "encode",
    "hide",
    "reveal",
    "train",
    "train_baluja",
]

# Imported on first use, so that hiding and recovering start sooner.
_LATE = {
    "Hidden": "ganash_tf.pictures",
    "TrainingOptions": "pipelines.train.options",
    "demo": "ganash_tf.demonstration",
    "hide": "ganash_tf.pictures",
    "reveal": "ganash_tf.pictures",
    "train": "ganash_tf.gan.train",
    "train_baluja": "ganash_tf.baluja.train",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.
    __getattr__, __dir__ = late_names(__name__, _LATE)
