"""The ways of storing a TIFF that Pillow alone would misread."""

import threading
from typing import BinaryIO

from PIL import TiffImagePlugin
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, TiffImageFile

_SEPARATE_PLANES, _WHITE_IS_ZERO = 2, 0
_switching_reader = threading.Lock()


def reopened_if_planar(image: TiffImageFile, file: BinaryIO) -> TiffImageFile:
    """Pillow's own reader takes every separate plane for plain 8-bit samples; libtiff reads them as they are."""
    if image.tag_v2.get(PLANAR_CONFIGURATION) != _SEPARATE_PLANES or image.use_load_libtiff:
        return image
    with _switching_reader:  # The switch is process-wide, and is looked at only while opening.
        before, TiffImagePlugin.READ_LIBTIFF = TiffImagePlugin.READ_LIBTIFF, True
        try:
            file.seek(0)
            return TiffImageFile(file)
        finally:
            TiffImagePlugin.READ_LIBTIFF = before


def black_and_white(image: TiffImageFile) -> tuple[int, int]:
    """The samples that stand for black and for white, in a grey image of more than 8 bits."""
    largest = 2 ** min(image.tag_v2[BITSPERSAMPLE][0], 16) - 1
    return (largest, 0) if image.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO else (0, largest)
