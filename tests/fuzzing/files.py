"""Image files: the JPEG codec, and `detect`'s walks through each format together with the reader of its pixels."""

import contextlib
import io
import struct
import tempfile
import zipfile
import zlib
from unittest import mock

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, PngImagePlugin

from glsnet_tf.analysis.certain import structure
from glsnet_tf.analysis.evidence import Suspect
from pipelines import compiling
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io import jpeg as codec
from pipelines.io.formats import reading

from . import loops

_MOST_PIXELS = 2**18  # A few bytes can ask for the product's own limit, which would take most of the time.
_TEXT = b"Meet me by the old mill at nine"


@contextlib.contextmanager
def _small_images():
    with mock.patch.object(reading, "MAX_PIXELS", _MOST_PIXELS), mock.patch.object(images, "MAX_PIXELS", _MOST_PIXELS):
        yield


def coefficients(data):
    """What is read can be written, and reads back the same."""
    with _small_images():
        with mock.patch.object(compiling, "run", loops.both_ways):
            image = codec.read(data)
        content = codec.to_bytes(image)
        try:
            again = codec.read(content)
        except StegoError as error:
            raise AssertionError("Our own file was refused.") from error
    for first, second in zip(image.components, again.components, strict=True):
        assert np.array_equal(first.coefficients, second.coefficients)


def _walk_and_read(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        suspect = Suspect(file.name)
    with _small_images():
        structure.check(suspect)
        images.flattened(suspect.picture)


jpeg = tiff = containers = _walk_and_read


def png(data):
    """Inputs of even length get right checksums, without which Pillow would stop at the first changed chunk."""
    content, start = bytearray(data), 8
    while len(data) % 2 == 0 and (end := start + 8 + int.from_bytes(data[start : start + 4])) + 4 <= len(data):
        content[end : (start := end + 4)] = zlib.crc32(data[start + 4 : end]).to_bytes(4)
    _walk_and_read(bytes(content))


def saved(kind, mode="RGB", side=12, **options):
    ramp = np.arange(side * (side + 5) * 3).reshape(side, -1, 3) * 7
    image, file = Image.fromarray(ramp.astype(np.uint8)).convert(mode), io.BytesIO()
    if options.get("save_all"):
        options["append_images"] = [image.rotate(180)]
    image.save(file, kind, **options)
    return file.getvalue()


def _exif():
    exif = Image.Exif()
    exif.update({270: _TEXT.decode(), 271: "HTC", 274: 6})
    exif.get_ifd(34665).update({37500: b"maker", 37510: b"ASCII\0\0\0" + _TEXT})
    return exif.tobytes()


def _profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a", _TEXT)
    return file.getvalue()


def _box(kind, content):
    return struct.pack(">I4s", 8 + len(content), kind) + content


def _plain_jpegs():
    for progressive in (False, True):
        for mode, more in (
            ("L", {}),
            ("RGB", {"restart_marker_blocks": 1}),
            ("RGB", {"subsampling": 1, "exif": _exif()}),
        ):
            yield saved("JPEG", mode, progressive=progressive, optimize=True, **more)


def _jpegs():
    yield from _plain_jpegs()
    yield saved("JPEG", "CMYK", optimize=True)
    yield saved("JPEG", optimize=True, icc_profile=_profile(), comment=_TEXT)
    yield saved("MPO", save_all=True)
    photo = saved("JPEG", "L", 24, optimize=True, exif=_exif(), xmp=b"MotionPhoto hdrgm")
    samsung = b"SEFH" + struct.pack("<5I", 1, 1, 0, len(_TEXT), len(_TEXT))
    trailers = [
        *(_TEXT, _archive(), saved("JPEG", "L", optimize=True), _box(b"ftyp", b"mp42") + _box(b"mdat", _TEXT)),
        *(_TEXT + samsung + struct.pack("<I4s", len(samsung), b"SEFT"), b"AXS!" + _TEXT + b"AXS!" + bytes(8)),
    ]
    yield from (photo + trailer for trailer in trailers)
    yield photo[:-2] + _TEXT + photo[-2:]


def _pngs():
    texts, colours, hdr = (PngImagePlugin.PngInfo() for _ in range(3))
    texts.add_text("Comment", _TEXT.decode(), zip=True)
    texts.add_itxt("Title", _TEXT.decode(), "en", zip=True)
    texts.add_text("Raw profile type exif", "\nexif\n 4\n" + _exif().hex())
    texts.add(b"prVt", _TEXT)
    colours.add(b"gAMA", struct.pack(">I", 55555))
    colours.add(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000))
    hdr.add(b"cICP", bytes([9, 16, 0, 1]))
    yield from (saved("PNG", mode) for mode in ("1", "L", "LA", "RGBA", "I;16"))
    yield from (saved("PNG", pnginfo=chunks) for chunks in (texts, colours, hdr))
    yield saved("PNG", "P", transparency=1, bits=4, compress_level=0)
    yield saved("PNG", icc_profile=_profile(), exif=_exif(), transparency=(0, 7, 14))
    yield saved("PNG", "L", save_all=True) + _archive()


def _tiffs():
    yield from (saved("TIFF", mode, 4) for mode in ("1", "P", "LA", "RGBA", "CMYK", "LAB", "I;16", "I"))
    yield from (saved("TIFF", side=4, compression=kind) for kind in ("tiff_lzw", "packbits", "jpeg"))
    yield saved("TIFF", side=4, big_tiff=True, save_all=True) + _TEXT
    yield saved("TIFF", side=4, icc_profile=_profile(), tiffinfo={274: 6, 284: 2})


def _containers():
    pillow_heif.register_heif_opener()
    yield from (saved("BMP", mode, 4) + _TEXT for mode in ("1", "P", "RGB", "RGBA"))
    yield from (saved("PPM", mode, 4) + _TEXT for mode in ("1", "L", "RGB", "I;16"))
    yield b"P2\n# plain\n2 2\n15\n0 5 10 15\n"
    yield saved("GIF", side=4, save_all=True, comment=_TEXT, loop=0, transparency=1)
    yield saved("WEBP", "RGBA", lossless=True, exif=_exif())
    yield saved("WEBP", save_all=True, xmp=_TEXT)
    yield from (saved(kind, exif=_exif()) + _box(b"free", _TEXT) for kind in ("AVIF", "HEIF"))


SEEDS = {"coefficients": _plain_jpegs, "png": _pngs, "jpeg": _jpegs, "tiff": _tiffs, "containers": _containers}
