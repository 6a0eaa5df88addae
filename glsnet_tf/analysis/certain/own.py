"""What this tool hid: a message or a picture without a password, and any message of the `paper` model."""

import contextlib
import functools
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping

import ganash_tf
from ganash_tf.attachments import files_in
from ganash_tf.carriers import readers
from ganash_tf.carriers.learned.carrier import LearnedCarrier
from ganash_tf.carriers.protocol import Carrier, InputImage
from ganash_tf.carriers.robust import search
from ganash_tf.carriers.robust.carrier import RobustCarrier
from ganash_tf.carriers.robust.layout import Key
from ganash_tf.carriers.robust.view import View
from ganash_tf.contents import holds_picture
from ganash_tf.envelope.frame import Message
from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.evidence import Finding, Outcome, Suspect
from pipelines.errors import StegoError
from pipelines.io import images

_NAMES_SHOWN = 5
_LONGEST_NAME = 60


def check(suspect: Suspect) -> Outcome:
    image = suspect.for_carriers
    carriers = list(readers(image))  # They load while another thread decodes the picture.
    with contextlib.suppress(StegoError):  # Of an unusual JPEG, the pixels may still hold a robust mark.
        suspect.jpeg  # noqa: B018
    image.stored = suspect.picture
    findings = list(_messages(image, carriers))
    if holds_picture(image):

        def revealed() -> bytes:
            arrays = (view.to_array() for view in image.views())
            stego = next(array for array in arrays if holds_picture(InputImage(array)))
            return bytes(images.to_png(images.load(ganash_tf.reveal(stego))))

        text = "It holds a picture from `stego hide`, which `stego reveal` shows."
        findings.append(Finding("stego-picture", "certain", text, content=revealed))
    return Outcome(tuple(findings))


def _messages(image: InputImage, carriers: list[Carrier]) -> Iterator[Finding]:
    for carrier in carriers:
        # The search for a turned or cropped mark would take ten times as long as all other tests of a small image.
        if isinstance(carrier, RobustCarrier) and not search.at_a_glance(View.of(image.stored), _public_key()):
            continue
        try:
            if isinstance(carrier, LearnedCarrier) and not carrier.holds_any_message(image):
                continue
            if (message := carrier.extract(image, None)) is not None:
                yield _finding(message)
            elif isinstance(carrier, LearnedCarrier):
                text = "It holds a message from `stego encode --model paper` that has a password."
                yield Finding("stego-message", "certain", text)
        except StegoError:
            if not carrier.holds_message(image, None):
                raise
            text = "It holds a message from `stego encode` that is damaged, or needs a newer release."
            yield Finding("stego-message", "certain", text)


@functools.cache
def _public_key() -> Key:
    """One for all images, as it keeps the layouts that it has worked out."""
    return Key(None)


def _finding(message: Message) -> Finding:
    files = files_in(message)
    names = ", ".join(payloads.quoted(_printable(name).encode()) for name in list(files)[:_NAMES_SHOWN])
    content: bytes | Callable[[], bytes]
    if len(files) == 1:
        (content,) = files.values()
        what = (payloads.describe(content) if content else "empty") + f", named {names}" * message.bundled
    else:
        content = functools.partial(_zipped, files)
        what = f"{len(files)} files ({names}{', ...' * (len(files) > _NAMES_SHOWN)})"
    text = f"It holds a message from `stego encode` without a password: {what}."
    return Finding("stego-message", "certain", text, size=sum(map(len, files.values())), content=content)


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "_" for letter in name)


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """The names come from the suspect, so they are numbered and made plain: no program can take them for a path."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for number, (name, content) in enumerate(files.items(), 1):
            plain = re.sub(r"[^\w.-]+", "_", name)[-_LONGEST_NAME:]
            writer.writestr(f"{number}-{plain}", content)
    return archive.getvalue()
