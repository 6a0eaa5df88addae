"""`encode`, `decode` and `capacity`: bytes or files in an image, whichever carrier holds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import overload

from ganash_tf import advice, attachments, carriers
from ganash_tf.attachments import Files
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.encoding import Encoding
from ganash_tf.envelope.frame import Message
from ganash_tf.envelope.keys import password_bytes
from pipelines import blas
from pipelines.errors import NoMessageError, StegoError, check_paths
from pipelines.io.files import StrPath, check_output, write_bytes
from pipelines.io.images import ImageSource, Pixels
from pipelines.parallel import map_on_all_cores, start_beside
from pipelines.terminal import notices


@dataclass(frozen=True)
class Capacity:
    """In bytes of any kind, with or without a password. A message that compresses can be longer."""

    fits: int
    discreet: int  # Up to this size, a message is hard to detect in this cover.


@blas.one_thread()
def encode(
    image: ImageSource,
    message: bytes | str | None = None,
    output: StrPath | None = None,
    *,
    files: Files | None = None,
    password: str | None = None,
    robust: bool = False,
    keep_metadata: bool = False,
    model: StrPath | None = None,
    force: bool = False,
) -> Pixels:
    """Hide a message or files in a cover, and return the stego's pixels; with `output`, also write a PNG or a JPEG.

    Text is hidden as UTF-8. `files` is one or more paths of files and folders, or a mapping from names to bytes.
    Without a password, anyone with this tool can read the message. `robust` makes it survive chat apps.
    A JPEG that is not robust holds the message in its file, not in the pixels that are returned.
    """
    encoding = Encoding(
        image, message, output, files=files, robust=robust, keep_metadata=keep_metadata, model=model, force=force
    )
    return encoding.run(password)[1].to_array()


@overload
def decode(
    image: ImageSource,
    output: StrPath | None = None,
    *,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> bytes: ...


@overload
def decode(
    image: ImageSource, *, into: StrPath, password: str | None = None, model: StrPath | None = None
) -> list[Path]: ...


def decode(
    image: ImageSource,
    output: StrPath | None = None,
    *,
    into: StrPath | None = None,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> bytes | list[Path]:
    """Return the exact bytes that were hidden; with `output`, also write them to a file that only its owner can read.

    With `into`, restore the hidden files in that folder instead, never over anything, and return their paths.
    A wrong password raises `NoMessageError`, as a clean image does.
    """
    check_paths(output=output, into=into)
    if into is not None:
        if output is not None or force:
            raise StegoError("`into` never replaces a file, and goes with neither `output` nor `force`.")
        attachments.check_folder(into)
        return attachments.restore(decode_files(image, password=password, model=model), into)
    if output is not None:
        check_output(output, force=force, inputs=(image,))
    stego = InputImage(image)
    content = attachments.bytes_in(_find(stego, password, model), stego.name)
    if output is not None:
        write_bytes(output, content, private=True, replace=force)
    return content


def decode_files(image: ImageSource, *, password: str | None = None, model: StrPath | None = None) -> dict[str, bytes]:
    """The hidden files by name, without writing any. Text, or a file that lost its name, is called `message`.

    The names are the sender's. To put them on a disk safely, use `decode(image, into=folder)`.
    """
    return attachments.files_in(_find(InputImage(image), password, model))


@blas.one_thread()
def capacity(image: ImageSource, *, model: StrPath | None = None) -> int:
    """The most bytes that always fit in a PNG or an array. A message that compresses can be longer."""
    check_paths(model=model)
    return carriers.choose(None, model).carrier.capacity(InputImage(image))


@blas.one_thread()
def capacities(image: ImageSource, *, model: StrPath | None = None) -> dict[str, Capacity]:
    """What fits and what is hard to detect, for "png", "jpeg" and "robust". A `model` has only the first."""
    check_paths(model=model)
    cover = InputImage(image)
    wait_for_pixels = start_beside(lambda: cover.upright)  # While the carriers are imported.
    choices = {"png": carriers.choose(None, model)}
    if model is None:
        choices |= {name: carriers.choose("stego.jpg", robust=name == "robust") for name in ("jpeg", "robust")}
    wait_for_pixels()

    def measure(name: str) -> Capacity:
        carrier = choices[name].carrier
        try:
            fits = carrier.capacity(cover)
        except StegoError:
            if name == "png":  # It holds the most, so what it refuses is of no use as a cover.
                raise
            return Capacity(0, 0)
        return Capacity(fits, min(advice.discreet_capacity(choices[name], cover), fits))

    return dict(zip(choices, map_on_all_cores(measure, list(choices)), strict=True))


@blas.one_thread()
def _find(stego: InputImage, password: str | None, model: StrPath | None) -> Message:
    check_paths(model=model)
    secret, errors = password_bytes(password), []
    for carrier in carriers.readers(stego, model):
        try:
            message = carrier.extract(stego, secret)
        except StegoError as error:  # A robust mark outlasts damage that stops the other carriers.
            errors.append(error)
            continue
        if message is not None:
            if errors:
                notices.warning("A message was read whole, in spite of this: %s", errors[0])
            return message
    raise errors[0] if errors else NoMessageError(advice.why_no_message(stego, secret, model))
