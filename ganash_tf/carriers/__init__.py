"""The ways in which an image can carry a message. Each follows `protocol.Carrier`, and is listed here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ganash_tf.carriers.protocol import Carrier, InputImage
from ganash_tf.gan.recipes import Recipe
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import CONFIG, Run

JPEG_SUFFIXES = (".jpg", ".jpeg")
PAPER = "paper"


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


def _jpeg(options: Options) -> Carrier:
    from ganash_tf.carriers.jpeg.carrier import JpegCarrier

    return JpegCarrier(keep_metadata=options.keep_metadata)


def _png(options: Options) -> Carrier:
    from ganash_tf.carriers.pixels.carrier import PixelCarrier

    return PixelCarrier(options.run)


def _paper(options: Options) -> Carrier:
    from ganash_tf.carriers.learned.carrier import LearnedCarrier

    return LearnedCarrier(options.run)


def _robust(options: Options) -> Carrier:
    from ganash_tf.carriers.robust.carrier import RobustCarrier

    return RobustCarrier(options.suffix, keep_metadata=options.keep_metadata)


# In the order in which `decode` tries them: the cheapest first.
CARRIERS: dict[str, Callable[[Options], Carrier]] = {
    "jpeg": _jpeg,
    "png": _png,
    "paper": _paper,
    "robust": _robust,
}


def readers(image: InputImage, model: StrPath | None = None, *, robust: bool = True) -> Iterator[Carrier]:
    """In turn, each carrier that a file of this format could hold. `model` takes the shipped models' place."""
    left_out = (["png", "paper"] if image.format == "JPEG" else ["jpeg"]) + ["robust"] * (not robust)
    return (make(Options(run_of(model))) for name, make in CARRIERS.items() if name not in left_out)


def choose(
    output: StrPath | None, model: StrPath | None = None, robust: bool = False, keep_metadata: bool = False
) -> Choice:
    """The carrier that the output's suffix and the options ask for. An array, which has no output, counts as a PNG."""
    suffix = ".png" if output is None else Path(output).suffix.lower()
    if suffix not in (".png", *JPEG_SUFFIXES):
        raise StegoError(f"{output} must end in .png or .jpg: a stego is a PNG or a JPEG.")
    if model is not None and (robust or suffix != ".png"):
        raise StegoError("--model is for hiding in a PNG's pixels, and goes with neither a JPEG output nor --robust.")
    if keep_metadata and suffix == ".png":
        raise StegoError("Only a JPEG keeps metadata. Use -o stego.jpg, or leave out --keep-metadata.")
    run = run_of(model)
    name = "robust" if robust else "jpeg" if suffix != ".png" else "paper" if is_dense(model) else "png"
    return Choice(name, CARRIERS[name](Options(run, suffix, keep_metadata)))


def is_dense(model: StrPath | None) -> bool:
    """Whether the model is one that changes every pixel of an area, as the shipped "paper" does."""
    if not model:
        return False
    return (run := run_of(model)) is None or not Run.open_model(run, "ganash").recipe(Recipe).sparse


def run_of(model: StrPath | None) -> StrPath | None:
    """The user's run that `model` names. The text "paper" names a shipped model, unless a run here has that name."""
    return None if model == PAPER and not Path(PAPER, CONFIG).is_file() else model
