"""JPEG files as their quantised DCT coefficients, read and written without loss.

    cover = jpeg.read("photo.jpg")
    jpeg.save(cover.with_luma(cover.luma.coefficients + changes), "stego.jpg")

The format is that of ITU-T T.81: 8-bit grey or YCbCr with Huffman coding, sequential or progressive. The codec is our
own because the bindings to libjpeg accept damaged files or end the process on them, and mark what they write.
"""

from pipelines.io.jpeg.compression import check_quality, compress, luma_table, quality, to_grey
from pipelines.io.jpeg.image import LARGEST_AC, Component, Jpeg
from pipelines.io.jpeg.markers import Segment, image_end, is_jpeg, segments
from pipelines.io.jpeg.reading import UnusualJpegError, read
from pipelines.io.jpeg.writing import save, to_bytes

__all__ = [
    "LARGEST_AC",
    "Component",
    "Jpeg",
    "Segment",
    "UnusualJpegError",
    "check_quality",
    "compress",
    "image_end",
    "is_jpeg",
    "luma_table",
    "quality",
    "read",
    "save",
    "segments",
    "to_bytes",
    "to_grey",
]
