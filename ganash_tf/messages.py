"""`encode`, `decode` and `capacity`: the codec behind files, arrays and passwords."""

from ganash_tf.carriers.pixels import codec
from ganash_tf.envelope.keys import password_bytes
from ganash_tf.gan.model import MODELS
from pipelines.errors import NoMessageError
from pipelines.io import images
from pipelines.io.files import StrPath, check_output, write_bytes
from pipelines.io.images import ImageSource, Picture, Pixels
from pipelines.terminal import notices


def encode(
    image: ImageSource,
    message: bytes | str,
    output: StrPath | None = None,
    *,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> Pixels:
    """Hide a message in a cover and return the stego image; with `output`, also write it as a PNG.

    Text is hidden as UTF-8. Without a password, anyone with this tool can read the message.
    """
    secret = password_bytes(password)
    if output is not None:
        images.check_png_output(output, force=force, inputs=(image,))
    cover = images.load(image)
    # Joining takes any buffer, refuses a number, and does not copy bytes.
    content = message.encode(errors="surrogateescape") if isinstance(message, str) else b"".join([message])
    stego = codec.embed(MODELS.select(model).writer(cover), cover, content, secret)
    if output is not None:
        images.save(stego, output)
    cover.announce_changes()
    if secret is None:
        notices.info("No password: anyone with this tool can read the message. Use --ask-password to set one.")
    return stego.to_array()


def decode(
    image: ImageSource,
    output: StrPath | None = None,
    *,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> bytes:
    """Return the exact bytes that were hidden; with `output`, also write them to a file that only its owner can read.

    A wrong password raises `NoMessageError`, as a clean image does.
    """
    secret = password_bytes(password)
    if output is not None:
        check_output(output, force=force, inputs=(image,))
    # `encode` writes upright pixels, so an orientation tag can only have been added later.
    message = _find_message(images.load(image, upright=False), secret, model)
    if output is not None:
        write_bytes(output, message, private=True)
    return message


def _find_message(stego: Picture, secret: bytes | None, model: StrPath | None) -> bytes:
    for candidate, view in MODELS.select(model).readers(stego):
        message = codec.extract(candidate, view, secret)
        if message is not None:
            return message
    if stego.lossy:
        raise NoMessageError(
            f"No message in {stego.name}: lossy formats such as JPEG destroy it. Use the original PNG."
        )
    cause = "the password may be wrong" if secret else "it may need a password"
    raise NoMessageError(
        f"No message in {stego.name}: {cause}, or it was resized, cropped, re-compressed or made with another --model."
    )


def capacity(image: ImageSource, *, model: StrPath | None = None) -> int:
    """The most bytes that always fit, with or without a password. A message that compresses can be longer."""
    cover = images.load(image)
    return codec.capacity(MODELS.select(model).writer(cover), cover)
