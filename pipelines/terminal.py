"""Everything that reaches the terminal besides results: notices, progress and other libraries' noise."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

notices = logging.getLogger("stego")

# C0 and C1 controls, direction overrides, and the surrogates that stand for undecodable file names.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: str, keep: str = "") -> str:
    """Spell out the characters that a terminal would obey, except those in `keep`."""
    return UNSAFE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps sys.stderr to keep lines above itself.
        print(escape(record.getMessage()), file=sys.stderr)


def show_notices() -> None:
    """Print notices and progress bars on standard error, as the command line does."""
    notices.handlers = [_NoticeHandler()]
    notices.setLevel(logging.INFO)
    notices.propagate = False


def progress_bar() -> "Progress":
    """A bar on standard error, drawn only on a terminal and when notices are shown. Tasks need a `detail` field."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (console.is_terminal and notices.isEnabledFor(logging.INFO)),
    )


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what native libraries write straight to descriptor 2, which no log level controls."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
