"""What every test of `detect` is given, and what it gives back.

A test is a function `check(suspect) -> Outcome`. It returns `Outcome()` if it does not apply, as a JPEG test to a PNG.
It may let a `StegoError` pass, which the verdict lists as not checked. Tests run in threads, and share the suspect's
arrays, so they must not write to them.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ganash_tf.carriers.jpeg.covers import coefficients_of
from ganash_tf.carriers.protocol import InputImage
from pipelines.errors import StegoError
from pipelines.io import formats, images, jpeg
from pipelines.io.formats.reading import naming_failures
from pipelines.io.images import ImageSource, Picture, Pixels
from pipelines.io.jpeg import Jpeg

THRESHOLD = 0.5
MAX_FILE_BYTES = 2**30
_READ_AT_ONCE = 2**20

Kind: TypeAlias = Literal["certain", "statistical", "learned"]
Shared = TypeVar("Shared")


class _ReadImage(InputImage):
    """An image whose file is in memory, so that no carrier opens it again. A pipe would be empty by then."""

    def __init__(self, source: ImageSource, kind: str | None, content: bytes | None) -> None:
        super().__init__(source)
        self._opened = kind, content


class Suspect:
    """One image under test. Each form of it is made when a test first asks, and is then shared."""

    def __init__(self, source: ImageSource) -> None:
        self.source = source
        self.name = ""  # The path; an array has none.
        self.content: bytes | None = None  # The whole file.
        self.format: str | None = None  # As `formats.identify` names it: "PNG", "JPEG" and so on.
        self._made: dict[object, object] = {}
        self._failures: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}
        if isinstance(source, str | os.PathLike):
            self.name = os.fsdecode(source)
            self.content = _read(self.name)
            self.format = formats.identify(self.content[: formats.SIGNATURE_BYTES])
        self.for_carriers = _ReadImage(source, self.format, self.content)

    def shared(self, make: Callable[["Suspect"], Shared]) -> Shared:
        """`make(self)`, worked out once however many tests ask. So is the `StegoError` that it raises."""
        with self._locks.setdefault(make, threading.Lock()):
            if make not in self._made and make not in self._failures:
                try:
                    self._made[make] = make(self)
                except StegoError as error:
                    self._failures[make] = str(error)  # The error itself would keep its frames' arrays alive.
        if make in self._failures:
            raise StegoError(self._failures[make])
        return cast(Shared, self._made[make])

    @property
    def picture(self) -> Picture:
        """As stored: not turned upright. `lossy` says whether its format always alters pixels."""
        return self.shared(_picture)

    @property
    def pixels(self) -> Pixels:
        """The picture's (height, width, 1 or 3) samples, with one channel if all three are equal."""
        return self.shared(_pixels)

    @property
    def jpeg(self) -> Jpeg | None:
        """The coefficients, or None if this is no JPEG file."""
        return self.shared(_jpeg)


class Region(NamedTuple):
    """A rectangle in pixels of the picture as stored. `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Finding:
    """One sign of hidden data."""

    test: str  # A short, lasting name, such as "appended-data".
    kind: Kind
    text: str  # What was seen, as a plain sentence.
    score: float = 1.0  # From 0 to 1, with `THRESHOLD` at the test's threshold.
    place: str | None = None  # Such as "rows 0 to 51".
    region: Region | None = None
    size: int | None = None  # Of the hidden data in bytes; an estimate unless the finding is certain.
    # What `--extract` saves, or a function that reads it if that is slow. Verdicts do not keep it.
    content: bytes | Callable[[], bytes] | None = field(default=None, repr=False, compare=False)
    saved: str | None = None  # The file that `--extract` wrote.


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of one test on one image. Only findings flag it."""

    findings: tuple[Finding, ...] = ()
    score: float | None = None  # As a finding's, also if there is none. None if the test has no score that counts.
    unchecked: tuple[str, ...] = ()  # What the test could not check, and why, as plain sentences.
    heat: NDArray[np.float32] | None = None  # Scores on a coarse (rows, columns) grid over the whole picture.
    familiar: bool | None = None  # From learned tests: whether the image is like those that they were validated on.


Check: TypeAlias = Callable[[Suspect], Outcome]


def _read(name: str) -> bytes:
    with naming_failures(name), open(name, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if 0 < size <= MAX_FILE_BYTES:
            return file.read()
        # A pipe or a device gives no size, and may never end.
        content = bytearray(file.read(formats.SIGNATURE_BYTES))
        if formats.identify(bytes(content)) is None:
            raise StegoError(f"{name} is not an image.")
        while (size := max(size, len(content))) <= MAX_FILE_BYTES and (piece := file.read(_READ_AT_ONCE)):
            content += piece
    if size > MAX_FILE_BYTES:
        raise StegoError(f"{name} is larger than {MAX_FILE_BYTES >> 30} GiB, which is the limit.")
    return bytes(content)


def _picture(suspect: Suspect) -> Picture:
    if suspect.content is None:
        return images.load(suspect.source)
    return images.from_bytes(suspect.content, suspect.name, upright=False)


def _pixels(suspect: Suspect) -> Pixels:
    return images.without_idle_colour(suspect.picture.pixels)


def _jpeg(suspect: Suspect) -> Jpeg | None:
    if suspect.format != "JPEG" or not suspect.content:
        return None
    # The JPEG carrier then has them too. Where it has none, `read` says why.
    return coefficients_of(suspect.for_carriers) or jpeg.read(suspect.content)
