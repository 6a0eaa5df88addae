"""One `encode`: which carrier and output to use, the attempts to fit the message, and what to tell the user."""

import functools
import importlib
from collections.abc import Iterable
from pathlib import Path

from ganash_tf import advice, carriers
from ganash_tf.attachments import Attachments, Files
from ganash_tf.carriers.protocol import InputImage, Stego
from ganash_tf.envelope.frame import Message
from ganash_tf.envelope.keys import password_bytes
from pipelines.errors import StegoError, TooLongError, check_flags, check_paths, wrong_type
from pipelines.io.files import StrPath, check_output, write_bytes
from pipelines.io.images import ImageSource
from pipelines.parallel import start_beside
from pipelines.terminal import notices

DEFAULT_JPEG, DEFAULT_PNG = Path("stego.jpg"), Path("stego.png")
_ROOMIER = {"jpeg": " A PNG holds far more.", "robust": " Without --robust, far more fits."}


class Encoding:
    """Making one refuses bad arguments, so that a command can do that before it asks for a password.

    With `name_output`, a missing output gets a default name. Otherwise no file is written.
    `inputs` are other files that the output must not replace.
    """

    def __init__(
        self,
        image: ImageSource,
        message: bytes | str | None,
        output: StrPath | None,
        *,
        files: Files | None = None,
        robust: bool = False,
        keep_metadata: bool = False,
        model: StrPath | None = None,
        force: bool = False,
        name_output: bool = False,
        inputs: Iterable[object] = (),
    ) -> None:
        check_paths(output=output, model=model)
        check_flags(robust=robust, keep_metadata=keep_metadata)
        if message is not None and files is not None:
            raise StegoError("Give either `message` or `files`.")
        self._content = Message(_message_bytes(message)) if files is None else Attachments(files)
        self._cover, self._model, self._force = InputImage(image), model, force
        self._inputs = [image, *inputs, *([] if isinstance(self._content, Message) else self._content.paths)]
        self._is_named = output is not None or not name_output
        outputs = [output] if self._is_named else _default_outputs(self._cover, model, robust, keep_metadata)
        self._choices = [(path, carriers.choose(path, model, robust, keep_metadata)) for path in outputs]
        self._check(outputs[0])

    def run(self, password: str | None) -> tuple[StrPath | None, Stego]:
        """Hide the message and write the output. Returns the output, and the stego that is in it."""
        secret = password_bytes(password)
        self._prepare()
        output, choice, message, stego = self._embed(secret)
        is_fallback = output is not self._choices[0][0]
        # Looking at the cover again takes time, and making the file uses only one core.
        wait_for_warnings = start_beside(
            functools.partial(self._warnings, self._cover, choice, message, secret, is_fallback)
        )
        del self._cover  # Writing a large image needs the memory.
        content = b"" if output is None else stego.to_file()
        warnings = wait_for_warnings()
        if output is not None:
            write_bytes(output, content, replace=self._force)

        for line in (*stego.notes, *warnings):
            notices.warning("%s", line)
        if not self._is_named and DEFAULT_JPEG.exists() and DEFAULT_PNG.exists():
            notices.warning("Both %s and %s are here, so use `stego decode %s`.", DEFAULT_JPEG, DEFAULT_PNG, output)
        return output, stego

    def _prepare(self) -> None:
        """Import OpenCV, which writing needs, while another core decodes the cover."""
        if self._cover.format not in (None, "JPEG") and self._choices[0][0] is not None:
            wait_for_pixels = start_beside(lambda: self._cover.stored)
            importlib.import_module("cv2")
            wait_for_pixels()

    def _embed(self, secret: bytes | None) -> tuple[StrPath | None, carriers.Choice, Message, Stego]:
        """The first output that the message fits in. A single file gives up its name before it gives up an output."""
        messages = [self._content] if isinstance(self._content, Message) else self._content.messages()
        for output, choice in self._choices:
            for message in messages:
                try:
                    stego = choice.carrier.embed(self._cover, message, secret)
                except TooLongError as error:
                    refusal = str(error)
                else:
                    if output is not self._choices[0][0]:
                        self._check(output)
                    return output, choice, message, stego
        raise TooLongError(refusal + _ROOMIER.get(choice.name, ""))

    def _warnings(
        self, cover: InputImage, choice: carriers.Choice, message: Message, secret: bytes | None, is_fallback: bool
    ) -> list[str]:
        lines = advice.on_cover(choice, cover, secret, self._model)
        if isinstance(self._content, Attachments) and self._content.is_named and not message.bundled:
            lines.append("The file fits only without its name, which is left out.")
        if is_fallback:
            lines.append("The message does not fit in a JPEG. The output is a PNG, in which it is easy to detect.")
        elif line := advice.on_secrecy(choice, cover, message):
            lines.append(line)
        if secret is None:
            lines.append(
                "No password: anyone with this tool can read the message. Use --ask-password, or `password=` in Python."
            )
        return lines

    def _check(self, output: StrPath | None) -> None:
        if output is not None:
            check_output(output, force=self._force, inputs=self._inputs)


def default_stego() -> Path:
    """What `decode` reads when it is given no image."""
    found = [path for path in (DEFAULT_JPEG, DEFAULT_PNG) if path.exists()]
    if len(found) == 1:
        return found[0]
    state = f"Both {DEFAULT_JPEG} and {DEFAULT_PNG} are" if found else f"Neither {DEFAULT_JPEG} nor {DEFAULT_PNG} is"
    raise StegoError(f"{state} here. Name the image: stego decode IMAGE.")


def _default_outputs(cover: InputImage, model: StrPath | None, robust: bool, keep_metadata: bool) -> list[Path]:
    """The names to try in turn. A camera's photo stays a lossy file if it can."""
    if cover.format not in ("JPEG", "HEIF") or model is not None:
        return [DEFAULT_PNG]
    # A PNG holds no more of a robust message, and has no metadata to keep.
    return [DEFAULT_JPEG] if robust or keep_metadata else [DEFAULT_JPEG, DEFAULT_PNG]


def _message_bytes(message: bytes | str | None) -> bytes:
    try:
        # Joining takes any buffer, refuses a number, and does not copy bytes.
        return message.encode(errors="surrogateescape") if isinstance(message, str) else b"".join([message])  # type: ignore[list-item]
    except TypeError:
        raise wrong_type("message", message, "bytes or text") from None
    except UnicodeEncodeError as error:
        raise StegoError("The text is not valid Unicode. Give the message as bytes or as a file.") from error
