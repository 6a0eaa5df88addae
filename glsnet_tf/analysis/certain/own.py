"""What this tool hid: a message without a password, or a picture."""

from collections.abc import Iterator

import ganash_tf
from ganash_tf.carriers import all_carriers
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_picture
from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.evidence import Finding, Outcome, Suspect
from pipelines.errors import StegoError
from pipelines.io import images


def check(suspect: Suspect) -> Outcome:
    image = InputImage(suspect.source)
    image.stored = suspect.picture
    findings = list(_messages(image))
    if not suspect.picture.lossy and holds_picture(image):

        def revealed() -> bytes:
            return bytes(images.to_png(images.load(ganash_tf.reveal(suspect.source))))

        text = "It holds a picture from `stego hide`, which `stego reveal` shows."
        findings.append(Finding("stego-picture", "certain", text, content=revealed))
    return Outcome(tuple(findings))


def _messages(image: InputImage) -> Iterator[Finding]:
    for carrier in all_carriers():
        try:
            message = carrier.extract(image, None)
        except StegoError:
            if not carrier.holds_message(image, None):
                raise
            text = "It holds a message from `stego encode` that is damaged, or needs a newer release."
            yield Finding("stego-message", "certain", text)
        else:
            if message is not None:
                content = message.content
                what = payloads.describe(content) if content else "empty"
                text = f"It holds a message from `stego encode` without a password: {what}."
                yield Finding("stego-message", "certain", text, size=len(content), content=content)
