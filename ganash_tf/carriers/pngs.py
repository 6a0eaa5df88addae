"""What the carriers that write a PNG's pixels with a model have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Picture, Pixels
from pipelines.runs.catalogue import M


@dataclass(frozen=True)
class PngStego:
    picture: Picture
    notes: Sequence[str] = ()

    def to_array(self) -> Pixels:
        return self.picture.to_array()

    def to_file(self) -> memoryview:
        return images.to_checked_png(self.picture)


def first_message(
    extract: Callable[[M, Picture, bytes | None], Message | None],
    readers: Iterable[tuple[M, Picture]],
    password: bytes | None,
) -> Message | None:
    """The first message that a model reads. Errors are raised only if none does.

    A resumed run's model may read the header of an earlier model's stego, and then fail on its body.
    """
    errors = []
    for model, view in readers:
        try:
            if (message := extract(model, view, password)) is not None:
                return message
        except StegoError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None
