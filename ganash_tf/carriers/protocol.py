"""What `encode`, `decode` and `capacity` need from any carrier."""

from functools import cached_property
from typing import Protocol

from pipelines.io import images
from pipelines.io.images import ImageSource, Picture, Pixels


class InputImage:
    """A cover or a stego as the user gave it. Its pixels are decoded once, and only if a carrier asks for them."""

    def __init__(self, source: ImageSource) -> None:
        self.source = source

    @cached_property
    def stored(self) -> Picture:
        """The pixels in the file's own order."""
        return images.load(self.source, upright=False)

    @cached_property
    def upright(self) -> Picture:
        """The pixels as a viewer shows them, after any turn that the orientation tag asks for."""
        return images.turned(self.stored, self.stored.orientation)

    def views(self) -> list[Picture]:
        """The ways up in which a stego may have been written.

        We write upright pixels and no tag. A later program may have added a tag, and may have turned the pixels too.
        """
        return [self.stored] if self.stored.orientation == 1 or self.stored.lossy else [self.stored, self.upright]


class Stego(Protocol):
    """An image that has been read back and found to hold its message."""

    def to_array(self) -> Pixels: ...

    def to_file(self) -> bytes | memoryview:
        """The content of its file, checked to open again."""


class Carrier(Protocol):
    """One way to keep a message in an image. Passwords come from `keys.password_bytes`."""

    suffixes: tuple[str, ...]  # Of the files that it writes, in lower case.

    def capacity(self, cover: InputImage) -> int:
        """The most bytes that always fit."""

    def embed(self, cover: InputImage, message: bytes, password: bytes | None) -> Stego:
        """Raises `TooLongError` if the message does not fit."""

    def extract(self, stego: InputImage, password: bytes | None) -> bytes | None:
        """The exact message, or None if this carrier finds none under this password."""

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        """Whether there is a message under this password, whole or damaged. Quick, however long the message is."""
