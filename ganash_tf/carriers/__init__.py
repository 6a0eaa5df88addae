"""The ways in which an image can carry a message. Each follows `protocol.Carrier`, and is listed here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ganash_tf.carriers.protocol import Carrier
from pipelines.io.files import StrPath
from pipelines.io.images import not_png


@dataclass(frozen=True)
class Options:
    """What the user chose. Each carrier takes the part that concerns it."""

    run: StrPath | None = None  # A trained run, in place of the shipped models.
    suffix: str = ".png"  # Of the output, in lower case. An array counts as a PNG.
    keep_metadata: bool = False


@dataclass(frozen=True)
class Choice:
    name: str  # Its key in `CARRIERS`.
    carrier: Carrier


# Each carrier is imported only when it is made, so that a command pays for none that it does not reach.


def _png(options: Options) -> Carrier:
    from ganash_tf.carriers.pixels.carrier import PixelCarrier

    return PixelCarrier(options.run)


# In the order in which `decode` tries them: the cheapest first.
CARRIERS: dict[str, Callable[[Options], Carrier]] = {
    "png": _png,
}


def all_carriers(model: StrPath | None = None) -> Iterator[Carrier]:
    """Each carrier in turn. `model` is a user's run, in place of the shipped models."""
    return (make(Options(model)) for make in CARRIERS.values())


def choose(
    output: StrPath | None, model: StrPath | None = None, robust: bool = False, keep_metadata: bool = False
) -> Choice:
    """The carrier that the output's suffix and the options ask for. An array, which has no output, counts as a PNG."""
    suffix = ".png" if output is None else Path(output).suffix.lower()
    for name, make in CARRIERS.items():
        if suffix in (carrier := make(Options(model, suffix, keep_metadata))).suffixes:
            return Choice(name, carrier)
    raise not_png(output or "")
