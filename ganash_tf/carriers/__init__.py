"""The ways in which an image can carry a message. Each follows `protocol.Carrier`, and is listed here."""

from pathlib import Path

from ganash_tf.carriers.pixels.carrier import PixelCarrier
from ganash_tf.carriers.protocol import Carrier
from pipelines.io.files import StrPath
from pipelines.io.images import not_png


def all_carriers(model: StrPath | None = None) -> list[Carrier]:
    """In the order in which `decode` tries them. `model` is a user's run, in place of the shipped models."""
    return [PixelCarrier(model)]


def carrier_for(output: StrPath | None, model: StrPath | None = None) -> Carrier:
    """The carrier that an output's suffix asks for. An array, which has no output, gets the first."""
    carriers = all_carriers(model)
    if output is None:
        return carriers[0]
    for carrier in carriers:
        if Path(output).suffix.lower() in carrier.suffixes:
            return carrier
    raise not_png(output)
