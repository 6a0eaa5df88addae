"""`encode`, `decode` and `capacity`: check the arguments, pick a carrier, and read and write the files."""

import functools

from ganash_tf.carriers import all_carriers, carrier_for
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_message, holds_picture
from ganash_tf.envelope.frame import Message
from ganash_tf.envelope.keys import password_bytes
from pipelines.errors import NoMessageError, StegoError, check_paths, wrong_type
from pipelines.io.files import StrPath, check_output, write_bytes
from pipelines.io.images import ImageSource, Pixels
from pipelines.parallel import start_beside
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
    check_paths(output=output, model=model)
    content, secret = _message_bytes(message), password_bytes(password)
    carrier, cover = carrier_for(output, model), InputImage(image)
    if output is not None:
        check_output(output, force=force, inputs=(image,))
    stego = carrier.embed(cover, Message(content), secret)
    # Looking for an earlier message under the password costs an Argon2id call, and making the file uses only one core.
    wait_for_warnings = start_beside(functools.partial(_warnings, cover, secret, model))
    del cover  # Writing a large image needs the memory.
    file_content = b"" if output is None else stego.to_file()
    warnings = wait_for_warnings()
    if output is not None:
        write_bytes(output, file_content, replace=force)
    for warning in (*stego.notes, *warnings):
        notices.warning("%s", warning)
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
    check_paths(output=output, model=model)
    secret, stego = password_bytes(password), InputImage(image)
    if output is not None:
        check_output(output, force=force, inputs=(image,))
    for carrier in all_carriers(model):
        if (message := carrier.extract(stego, secret)) is not None:
            if output is not None:
                write_bytes(output, message.content, private=True, replace=force)
            return message.content
    raise NoMessageError(_why_no_message(stego, secret, model))


def capacity(image: ImageSource, *, model: StrPath | None = None) -> int:
    """The most bytes that always fit, with or without a password. A message that compresses can be longer."""
    check_paths(model=model)
    return carrier_for(None, model).capacity(InputImage(image))


def _message_bytes(message: bytes | str) -> bytes:
    try:
        # Joining takes any buffer, refuses a number, and does not copy bytes.
        return message.encode(errors="surrogateescape") if isinstance(message, str) else b"".join([message])
    except TypeError:
        raise wrong_type("message", message, "bytes or text") from None
    except UnicodeEncodeError as error:
        raise StegoError("The text is not valid Unicode. Give the message as bytes or as a file.") from error


def _warnings(cover: InputImage, secret: bytes | None, model: StrPath | None) -> list[str]:
    """What the output loses or exposes. A message that the cover holds under another password cannot be seen."""
    name, warnings = cover.stored.name, cover.stored.described_changes()
    if holds_message(cover, None, model) or (secret is not None and holds_message(cover, secret, model)):
        warnings.append(f"{name} already holds a message, which the output loses. An image holds one at a time.")
    if holds_picture(cover):
        warnings.append(
            f"{name} already holds a hidden picture, which anyone may still recover from the output. "
            "No password covers it: use a fresh photo."
        )
    if secret is None:
        warnings.append(
            "No password: anyone with this tool can read the message. Use --ask-password, or `password=` in Python."
        )
    return warnings


def _why_no_message(stego: InputImage, secret: bytes | None, model: StrPath | None) -> str:
    name = stego.stored.name
    if secret is not None and holds_message(stego, None, model):
        return (
            f"The message in {name} has no password, so anyone could have written it. "
            "To read it, give no password, and unset STEGO_PASSWORD."
        )
    if model is not None and secret is None and holds_message(stego):
        return f"The message in {name} was made with the shipped model. Leave out --model."
    if stego.stored.lossy:
        return f"No message in {name}: lossy formats such as JPEG destroy it. Use the original PNG."
    cause = "the password may be wrong" if secret else "it may need a password"
    if holds_picture(stego):
        return f"No message in {name}, but a hidden picture: use `stego reveal`. If there is a message too, {cause}."
    return f"No message in {name}: {cause}, or it was resized, cropped, re-compressed or made with another --model."
