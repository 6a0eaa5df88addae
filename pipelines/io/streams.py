"""Secrets on their way in and out of a command: passwords, and messages on standard input and output."""

import io
import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from pipelines.errors import StegoError
from pipelines.terminal import escape

PASSWORD_VARIABLE = "STEGO_PASSWORD"
_MAX_PASSWORD_FILE_BYTES = 4096


def read_password(*, ask: bool, file: Path | None, confirm: bool) -> str | None:
    """From the keyboard, else a file, else the environment."""
    if ask:
        import getpass

        password = getpass.getpass("Password: ")
        if confirm and getpass.getpass("Repeat it: ") != password:
            raise StegoError("The two passwords differ. Try again.")
        return password
    if file is None:
        return os.environ.get(PASSWORD_VARIABLE)
    with open(file, "rb") as stream:
        content = stream.read(_MAX_PASSWORD_FILE_BYTES + 1)
    if len(content) > _MAX_PASSWORD_FILE_BYTES:
        raise StegoError(f"{file} is over {_MAX_PASSWORD_FILE_BYTES} bytes. A password file holds one line.")
    try:
        lines = [line for line in re.split("[\r\n]", content.decode("utf-8-sig")) if line.strip()]
    except UnicodeDecodeError as error:
        raise StegoError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    password = "".join(lines)
    if len(lines) > 1 or "\0" in password:
        raise StegoError(f"{file} is not a single line of UTF-8 text. Keep only the password in it.")
    if password != password.strip():
        raise StegoError(
            f"The password in {file} starts or ends with a space. Remove it or, if it is meant, use --ask-password."
        )
    return password


def read_message(source: str, limit: int) -> bytes:
    """A file's bytes, or standard input's for `-`. Stops after `limit`, so an endless source cannot fill memory."""
    message = io.BytesIO()
    with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as stream:
        # In pieces: one large read would reserve the whole limit, however short the message.
        while message.tell() <= limit and (piece := stream.read(2**16)):
            message.write(piece)
    return message.getvalue()


def print_message(message: bytes) -> None:
    """The exact bytes, except that a terminal gets only text that it cannot obey."""
    if not sys.stdout.isatty():
        # A buffered writer finishes partial writes, which an unbuffered standard output would not.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(message)
        return
    try:
        text = message.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise StegoError(f"The message is {len(message)} bytes of binary data. Save it with -o FILE.")
    print(escape(text.replace("\r\n", "\n"), keep="\n\t").removesuffix("\n"))
