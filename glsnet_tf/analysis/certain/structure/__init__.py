"""Data in a file that is no part of its picture. Each format has a reader that walks through it."""

import contextlib
import struct

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.certain.structure import containers, jpeg, png, tiff, trailers
from glsnet_tf.analysis.certain.structure.walk import Walk
from glsnet_tf.analysis.evidence import Outcome, Suspect

_READERS = {
    "PNG": png.read,
    "JPEG": jpeg.read,
    "TIFF": tiff.read,
    "BMP": containers.read_bmp,
    "GIF": containers.read_gif,
    "PPM": containers.read_ppm,
    "WEBP": containers.read_webp,
    "AVIF": containers.read_heif,
    "HEIF": containers.read_heif,
}


def check(suspect: Suspect) -> Outcome:
    if suspect.content is None or suspect.format is None:
        return Outcome(unchecked=("The file's structure was not checked: only pixels were given.",))
    walk = Walk(suspect, suspect.content)
    with contextlib.suppress(struct.error, IndexError):  # The file stops inside a field.
        _READERS[suspect.format](walk)
    if walk.end is None or walk.end > len(walk.content):
        walk.unchecked.append("Data after the image was not fully checked: the file does not show where it ends.")
        walk.coded = range(0)
    else:
        trailers.read(walk, walk.end)
    _search(walk)
    return Outcome(tuple(walk.findings), unchecked=tuple(walk.unchecked))


def _search(walk: Walk) -> None:
    """Archives and the like can also lie inside what is ordinary, such as a profile or a motion photo's video."""
    for start, end in walk.unexplained():
        for offset, _ in payloads.alien_files(walk.content, start, end)[:1]:
            content = payloads.trimmed(walk.content[offset:end])
            walk.report("embedded-file", "The file holds", offset, offset + len(content))
