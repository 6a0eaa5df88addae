"""The layered layout over a JPEG's coefficients, as a `Carrier`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ganash_tf.carriers.jpeg import amounts, covers
from ganash_tf.carriers.jpeg.medium import Coefficients
from ganash_tf.carriers.layered import codec
from ganash_tf.carriers.protocol import InputImage, Stego
from ganash_tf.envelope import frame
from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError, TooLongError
from pipelines.io import images, jpeg
from pipelines.io.images import Pixels


@dataclass(frozen=True)
class JpegStego:
    image: jpeg.Jpeg
    notes: Sequence[str] = ()

    @cached_property
    def _content(self) -> bytes:
        content = jpeg.to_bytes(self.image)
        if not np.array_equal(jpeg.read(content).luma.coefficients, self.image.luma.coefficients):
            raise StegoError("The JPEG did not read back as it was made, so nothing was written. Use another cover.")
        return content

    def to_array(self) -> Pixels:
        """What a viewer shows. The message is in the file only."""
        return images.from_bytes(self._content, "the stego").to_array()

    def to_file(self) -> bytes:
        return self._content


class JpegCarrier:
    def __init__(self, *, keep_metadata: bool = False, use_network: bool = True) -> None:
        self._keep_metadata, self._use_network = keep_metadata, use_network

    def capacity(self, cover: InputImage) -> int:
        return max(amounts.room(covers.as_jpeg(cover).image), 0)

    def discreet_capacity(self, cover: InputImage) -> int:
        return max(amounts.discreet_room(covers.as_jpeg(cover).image), 0)

    def embed(self, cover: InputImage, message: Message, password: bytes | None) -> Stego:
        prepared = covers.as_jpeg(cover)
        stego = self.embed_in(prepared, message, password, cover.name)
        if self._keep_metadata:
            from ganash_tf.carriers.jpeg.exif import with_exif

            stego = with_exif(stego, cover)
        return JpegStego(stego, prepared.notes)

    def embed_in(
        self,
        cover: covers.Cover,
        message: Message,
        password: bytes | None,
        name: str = "the image",
        salt: bytes | None = None,
    ) -> jpeg.Jpeg:
        """`embed` for a cover in memory. A `salt` is only for repeatable experiments."""
        from ganash_tf.carriers.jpeg.canvas import BALANCE, CoefficientCanvas  # A reader need not load OpenCV.

        if (room := amounts.room(cover.image)) < 0:
            raise TooLongError(f"As a JPEG, {name} is too small or too plain to hold a message. Use a larger photo.")
        packing, payload = frame.compress_to_fit(message, room, name)
        canvas = CoefficientCanvas(cover, 8 * len(payload), BALANCE * self._use_network)
        codec.embed(canvas, packing, payload, password, salt)
        return canvas.to_jpeg()

    def extract(self, stego: InputImage, password: bytes | None) -> Message | None:
        if (image := covers.coefficients_of(stego)) is None:
            return None
        return codec.extract(Coefficients(image), password)

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        try:
            found = covers.coefficients_of(image)
        except StegoError:  # Another carrier may still use its pixels.
            return False
        return found is not None and codec.holds_message(Coefficients(found), password)
