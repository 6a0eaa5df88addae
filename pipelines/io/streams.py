"""Standard input, output and error, and the messages that pass through them."""

import io
import os
import sys
from contextlib import nullcontext

from pipelines.errors import StegoError
from pipelines.io.files import StrPath, descriptor_of
from pipelines.terminal import escape


def prepare() -> None:
    """Make the three streams safe to use, whatever the shell and the locale left of them."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # It was closed. The null device takes its number, or the next file opened would receive its output.
            setattr(sys, name, open(os.devnull, "w" if number else "r"))  # noqa: SIM115
        elif number and isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def read_message(source: str, limit: int) -> bytes:
    """A file's bytes, or standard input's for `-`. Stops after `limit`, so an endless source cannot fill memory."""
    if source == "-" and sys.__stdin__ is None:
        raise StegoError("Standard input is closed. Give the message with --text or --file FILE.")
    message = io.BytesIO()
    with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as stream:
        # In pieces: one large read would reserve the whole limit, however short the message.
        while message.tell() <= limit and (piece := stream.read(2**16)):
            message.write(piece)
    return message.getvalue()


def is_standard_output(path: StrPath | None) -> bool:
    """True for no path, for `-`, and for names such as /dev/stdout."""
    return path is None or str(path) == "-" or descriptor_of(path) == 1


def print_message(message: bytes) -> None:
    """Write the exact bytes. A terminal gets only text, with its control characters spelled out."""
    if sys.__stdout__ is None:
        raise StegoError("Standard output is closed. Save the message with -o FILE.")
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
        raise StegoError(f"The message is {len(message)} bytes of binary data. Save it with -o FILE or --into DIR.")
    print(escape(text.replace("\r\n", "\n"), keep="\n\t").removesuffix("\n"))
