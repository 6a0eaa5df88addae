"""What to tell the user beside a result: what an output loses or exposes, and why no message was found."""

from ganash_tf import carriers
from ganash_tf.carriers import Choice
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_picture, holds_public_message
from ganash_tf.envelope import frame
from ganash_tf.envelope.frame import Message
from pipelines.io.files import StrPath

_ALWAYS_DETECTABLE = {
    "robust": "A robust mark is made to be invisible, not secret: a detector can find it.",
    "paper": "This model changes every pixel, so the message is easy to detect.",
}


def discreet_capacity(choice: Choice, cover: InputImage) -> int:
    """The most bytes that are hard to detect. Compressing a former JPEG again shows every pixel that was changed."""
    return 0 if choice.name == "png" and cover.format == "JPEG" else choice.carrier.discreet_capacity(cover)


def on_secrecy(choice: Choice, cover: InputImage, message: Message) -> str | None:
    """One line, if the message is not hard to detect."""
    if choice.name in _ALWAYS_DETECTABLE:
        return _ALWAYS_DETECTABLE[choice.name]
    if choice.name == "png" and cover.format == "JPEG":
        return f"Easy to detect: {cover.name} is a JPEG, and every change shows in a PNG of it. Write a .jpg instead."
    room = discreet_capacity(choice, cover)
    if not room:
        lossy = "a JPEG of top quality" if choice.name == "jpeg" else "a former JPEG"
        return (
            f"Easy to detect: {cover.name} looks like a screenshot, a drawing, a tiny image or {lossy}. "
            "Use an ordinary, detailed photo."
        )
    if len(message.content) <= room or len(frame.compress(message, room)[1]) <= room:
        return None
    return (
        f"This may be detected: {cover.name} hides up to {room:,} byte{'s' * (room > 1)} well, "
        "and the message is longer. Use a larger or more detailed photo."
    )


def on_cover(choice: Choice, cover: InputImage, secret: bytes | None, model: StrPath | None) -> list[str]:
    """What the output loses of the cover, or exposes. A message under another password cannot be seen."""
    name, lines = cover.name, cover.described_changes()
    is_used = holds_public_message(cover, model, quick=choice.name != "robust")
    if is_used or (secret and _holds_private_message(choice, cover, secret, model)):
        lines.append(
            f"{name} already holds a message, which the output loses or may still give away. Use a fresh photo."
        )
    if holds_picture(cover):
        lines.append(
            f"{name} already holds a hidden picture, which anyone may still recover from the output. "
            "No password covers it: use a fresh photo."
        )
    return lines


def _holds_private_message(choice: Choice, cover: InputImage, secret: bytes, model: StrPath | None) -> bool:
    """Each carrier that is asked costs an Argon2id call, so only the likeliest is."""
    likeliest = choice.carrier if choice.name in _ALWAYS_DETECTABLE else next(carriers.readers(cover, model))
    return likeliest.holds_message(cover, secret)


def why_no_message(stego: InputImage, secret: bytes | None, model: StrPath | None) -> str:
    name = stego.name
    if secret is not None and holds_public_message(stego, model):
        return (
            f"The message in {name} has no password, so anyone could have written it. "
            "To read it, give no password, and unset STEGO_PASSWORD."
        )
    if carriers.run_of(model) is not None and secret is None and holds_public_message(stego):
        return f"The message in {name} was made with the shipped model. Leave out --model."
    cause = "the password may be wrong" if secret else "it may need a password"
    if holds_picture(stego):
        return f"No message in {name}, but a hidden picture: use `stego reveal`. If there is a message too, {cause}."
    if stego.format == "JPEG" and _is_unusual_jpeg(stego):
        return (
            f"No message in {name}: {cause}, or it was converted. It is an unusual kind of JPEG, such as an "
            "arithmetic-coded one, which `encode` never writes. Ask for the original."
        )
    if stego.lossy or stego.format == "WEBP":
        return (
            f"No message in {name}: {cause}, or it was re-compressed, as chat apps do. "
            "Ask for the original as a file, or for one made with `encode --robust`."
        )
    return (
        f"No message in {name}: {cause}, or it was resized, cropped or made with another --model. "
        "Only `encode --robust` survives resizing. For a picture, use `stego reveal`."
    )


def _is_unusual_jpeg(image: InputImage) -> bool:
    from ganash_tf.carriers.jpeg.covers import coefficients_of

    return coefficients_of(image) is None
