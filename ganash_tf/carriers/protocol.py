"""What `encode`, `decode` and `capacity` need from any carrier."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from ganash_tf.envelope.frame import Message
from pipelines.io import images
from pipelines.io.files import StrPath
from pipelines.io.formats import LOSSY, SIGNATURE_BYTES, identify, reading
from pipelines.io.images import ImageSource, Picture, Pixels


class InputImage:
    """A cover or a stego as the user gave it. Its pixels are decoded once, and only if a carrier asks for them."""

    def __init__(self, source: ImageSource) -> None:
        self.source = source
        self.name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the image"

    @cached_property
    def _opened(self) -> tuple[str | None, StrPath | bytes | None]:
        if not isinstance(self.source, str | os.PathLike):
            return None, None
        with reading.naming_failures(self.name), open(self.source, "rb") as file:
            kind = identify(start := file.read(SIGNATURE_BYTES))
            return kind, self.source if file.seekable() else start + (file.read() if kind else b"")

    @property
    def format(self) -> str | None:
        """Such as "JPEG", "HEIF" or "PNG", from the file's first bytes. None for an array."""
        return self._opened[0]

    @property
    def lossy(self) -> bool:
        """Whether its file format always alters pixels."""
        return self.format in LOSSY

    @property
    def file(self) -> StrPath | bytes | None:
        """Its path or, for a pipe, which can be read only once, its content. None for an array."""
        return self._opened[1]

    @property
    def jpeg_source(self) -> StrPath | bytes | None:
        """What to give to `jpeg.read`, or None if the image is not a JPEG file."""
        return self.file if self.format == "JPEG" else None

    @cached_property
    def stored(self) -> Picture:
        """The pixels in the file's own order."""
        if isinstance(self.file, bytes):
            return images.from_bytes(self.file, self.name, upright=False)
        return images.load(self.source, upright=False)

    def glimpse(self, pixel_count: int) -> "InputImage":
        """An image with at least this many pixels, if it has them, and its brightness. A JPEG's is quick to decode."""
        if self.jpeg_source is None or "stored" in vars(self):
            return self
        return InputImage(reading.small_luma(self.jpeg_source, self.name, pixel_count))

    def described_changes(self) -> list[str]:
        """What decoding its pixels lost, if they were needed."""
        return self.stored.described_changes() if "stored" in vars(self) else []

    @cached_property
    def upright(self) -> Picture:
        """The pixels as a viewer shows them, after any turn that the orientation tag asks for."""
        return images.turned(self.stored, self.stored.orientation)

    def views(self) -> list[Picture]:
        """The pixels as stored and, if an orientation tag turns them, upright. A stego may be either.

        We write upright pixels and no tag. A later program may have added a tag, and may have turned the pixels too.
        """
        return [self.stored] if self.stored.orientation == 1 or self.stored.lossy else [self.stored, self.upright]


class Stego(Protocol):
    """An image that has been read back and found to hold its message."""

    @property
    def notes(self) -> Sequence[str]:
        """Lines for the user, such as what a robust mark survived."""

    def to_array(self) -> Pixels:
        """Its pixels as a viewer shows them. With a PNG's options, `extract` finds the message in them."""

    def to_file(self) -> bytes | memoryview:
        """The content of its file, checked to open again."""


class Carrier(Protocol):
    """One way to keep a message in an image. Passwords come from `keys.password_bytes`."""

    def capacity(self, cover: InputImage) -> int:
        """The most bytes that always fit."""

    def discreet_capacity(self, cover: InputImage) -> int:
        """The most bytes that are hard to detect in this cover; 0 if it can hide nothing."""

    def embed(self, cover: InputImage, message: Message, password: bytes | None) -> Stego:
        """Raises `TooLongError` if the message does not fit."""

    def extract(self, stego: InputImage, password: bytes | None) -> Message | None:
        """The exact message, or None if this carrier finds none under this password."""

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        """Whether there is a message under this password, whole or damaged. Quick, however long the message is."""
