"""Saving what `detect` found, as it was found: nothing is unpacked or run, and no name comes from the payload."""

import itertools
import re
import threading
from dataclasses import replace
from pathlib import Path

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.evidence import Finding
from glsnet_tf.analysis.verdict import Verdict
from pipelines.errors import StegoError
from pipelines.io.files import write_bytes
from pipelines.terminal import notices

MAX_SAVED_BYTES = 2**30  # For all the files of one call.
_LONGEST_NAME = 60


class Extractor:
    """Writes into one folder, from any thread. It never replaces a file."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StegoError(f"Cannot make the folder {folder}: {error.strerror or error}.") from error
        self._folder, self._room, self._lock = folder, MAX_SAVED_BYTES, threading.Lock()

    def save(self, verdict: Verdict) -> tuple[Finding, ...]:
        """The verdict's findings, each with the file that it was `saved` as."""
        return tuple(replace(finding, saved=self._save(verdict.path, finding)) for finding in verdict.findings)

    def _save(self, image: str, finding: Finding) -> str | None:
        try:
            content = finding.content() if callable(finding.content) else finding.content
        except StegoError as error:
            notices.warning("Not extracted: %s", error)
            return None
        if not content:
            return None
        # No dot is kept, so that a name such as `run.exe.png` or `NUL.png` means nothing to any system.
        stem = re.sub(r"[^A-Za-z0-9]+", "_", Path(image).name).strip("_")[:_LONGEST_NAME] or "image"
        names = (f"{stem}-{finding.test}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
        suffix = payloads.suffix(content)
        with self._lock:
            if len(content) > self._room:
                notices.warning("Not extracted from %s: one run saves at most %d GiB.", image, MAX_SAVED_BYTES >> 30)
                return None
            self._room -= len(content)
            paths = (self._folder / (name + suffix) for name in names)
            path = next(path for path in paths if not (path.is_symlink() or path.exists()))
            write_bytes(path, content, private=True, replace=False)
        return str(path)
