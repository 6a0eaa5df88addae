"""Hiding: bytes in a photo (GANash), and a picture in a picture (Baluja-Net). Keras loads only for training."""

from ganash_tf.baluja.train import train_baluja
from ganash_tf.demonstration import demo
from ganash_tf.envelope.frame import MAX_MESSAGE_BYTES
from ganash_tf.gan.train import train
from ganash_tf.messages import capacity, decode, encode
from ganash_tf.pictures import Hidden, hide, reveal
from pipelines.errors import NoMessageError, StegoError, TooLongError
from pipelines.train.options import TrainingOptions

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Hidden",
    "NoMessageError",
    "StegoError",
    "TooLongError",
    "TrainingOptions",
    "capacity",
    "decode",
    "demo",
    "encode",
    "hide",
    "reveal",
    "train",
    "train_baluja",
]
