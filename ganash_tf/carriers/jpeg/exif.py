"""The cover's EXIF data, for users who want to keep it, without any copy of the picture.

A preview of the unchanged cover would give the changes away, and one from before a crop would show what was cut off.
"""

import io
import struct
import warnings
from dataclasses import replace
from typing import Any

from PIL import ExifTags, Image

from ganash_tf.carriers.protocol import InputImage
from pipelines.errors import StegoError
from pipelines.io import jpeg
from pipelines.io.jpeg.markers import APP0, APP1, SIGNATURE

_TAGS, _IFD = ExifTags.Base, ExifTags.IFD
# Makers keep previews in their notes, in forms of their own. The rest are other metadata, or lead to image data.
_DROPPED = {
    _TAGS.MakerNote, _TAGS.DNGPrivateData, _TAGS.XMLPacket, _TAGS.ImageResources, _TAGS.IPTCNAA,
    _TAGS.SubIFDs, _TAGS.StripOffsets, _TAGS.StripByteCounts, _TAGS.TileOffsets, _TAGS.TileByteCounts,
    _TAGS.JpegIFOffset, _TAGS.JpegIFByteCount, _TAGS.JPEGTables, _TAGS.InterColorProfile,
}  # fmt: skip
# These say how a TIFF file stores its pixels, which is not true of the JPEG.
_TIFF_LAYOUT = {
    _TAGS.ImageWidth, _TAGS.ImageLength, _TAGS.BitsPerSample, _TAGS.Compression, _TAGS.PhotometricInterpretation,
    _TAGS.FillOrder, _TAGS.SamplesPerPixel, _TAGS.RowsPerStrip, _TAGS.PlanarConfiguration, _TAGS.Predictor,
    _TAGS.ColorMap, _TAGS.TileWidth, _TAGS.TileLength, _TAGS.ExtraSamples, _TAGS.SampleFormat,
}  # fmt: skip
_INNER = {_IFD.Exif, _IFD.GPSInfo, _IFD.Interop}
_LONGEST_VALUE = 1024  # Of those that are not text. A longer one could be a picture.
_LONGEST_SEGMENT = 2**16 - 3


def with_exif(image: jpeg.Jpeg, cover: InputImage) -> jpeg.Jpeg:
    """The image with the cover's tags, and its own orientation."""
    if (body := kept(cover, image.orientation)) is None:
        return image
    segments = [segment for segment in image.metadata if segment.marker != APP1]
    segments.insert(sum(segment.marker == APP0 for segment in segments), jpeg.Segment(APP1, body))
    return replace(image, metadata=tuple(segments))


def kept(cover: InputImage, orientation: int = 1) -> bytes | None:
    """The body of an EXIF segment, or None if the cover has no tags. The thumbnail's directory is never read."""
    if cover.file is None:
        return None
    file = io.BytesIO(cover.file) if isinstance(cover.file, bytes) else cover.file
    try:
        # Pillow warns of each tag that it passes over.
        with warnings.catch_warnings(action="ignore"), Image.open(file) as source:
            theirs, ours = source.getexif(), Image.Exif()
            ours.endian = theirs.endian
            untrue = _TIFF_LAYOUT if cover.format == "TIFF" else set()
            ours.update(_harmless({tag: theirs[tag] for tag in theirs.keys() - untrue}, theirs))
            if not ours:
                return None
            if _TAGS.Orientation in ours or orientation != 1:
                ours[_TAGS.Orientation] = orientation
            body = ours.tobytes()
    except (SyntaxError, ValueError, TypeError, AttributeError, LookupError, OSError, struct.error) as error:
        raise StegoError(f"The EXIF data of {cover.name} is damaged. Leave out --keep-metadata.") from error
    if len(body) > _LONGEST_SEGMENT:
        raise StegoError(f"The EXIF data of {cover.name} is too long for a JPEG. Leave out --keep-metadata.")
    return body


def _harmless(
    directory: dict[int, Any], exif: Image.Exif, unseen: frozenset[int] = frozenset(_INNER)
) -> dict[int, Any]:
    kept = {}
    for tag, value in directory.items():
        if tag in unseen:
            kept[tag] = _harmless(exif.get_ifd(tag), exif, unseen - {tag})
        elif tag not in _DROPPED | _INNER and not _could_be_a_picture(value):
            kept[tag] = value
    return kept


def _could_be_a_picture(value: object) -> bool:
    if isinstance(value, bytes) and SIGNATURE in value:
        return True
    return isinstance(value, bytes | tuple) and len(value) > _LONGEST_VALUE
