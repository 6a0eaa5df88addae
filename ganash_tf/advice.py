"""What to tell the user beside a result: what an output loses or exposes, and why no message was found."""

from ganash_tf.carriers import Choice
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_message, holds_picture
from ganash_tf.envelope.frame import Message
from pipelines.io.files import StrPath


def warnings(
    cover: InputImage, choice: Choice, message: Message, secret: bytes | None, model: StrPath | None
) -> list[str]:
    """What the output loses or exposes. A message that the cover holds under another password cannot be seen."""
    name, lines = cover.name, cover.described_changes()
    if holds_message(cover, None, model) or (secret is not None and holds_message(cover, secret, model)):
        lines.append(f"{name} already holds a message, which the output loses. An image holds one at a time.")
    if holds_picture(cover):
        lines.append(
            f"{name} already holds a hidden picture, which anyone may still recover from the output. "
            "No password covers it: use a fresh photo."
        )
    if secret is None:
        lines.append(
            "No password: anyone with this tool can read the message. Use --ask-password, or `password=` in Python."
        )
    return lines


def why_no_message(stego: InputImage, secret: bytes | None, model: StrPath | None) -> str:
    name = stego.name
    if secret is not None and holds_message(stego, None, model):
        return (
            f"The message in {name} has no password, so anyone could have written it. "
            "To read it, give no password, and unset STEGO_PASSWORD."
        )
    if model is not None and secret is None and holds_message(stego):
        return f"The message in {name} was made with the shipped model. Leave out --model."
    if stego.lossy:
        return f"No message in {name}: lossy formats such as JPEG destroy it. Use the original PNG."
    cause = "the password may be wrong" if secret else "it may need a password"
    if holds_picture(stego):
        return f"No message in {name}, but a hidden picture: use `stego reveal`. If there is a message too, {cause}."
    return f"No message in {name}: {cause}, or it was resized, cropped, re-compressed or made with another --model."
