"""JPEG coefficients in and out, against libjpeg: OpenCV and Pillow write the files, and jpeglib reads them too."""

import io
import itertools
import math
import struct
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import hard_covers
from PIL import Image

from pipelines import compiling
from pipelines.errors import StegoError
from pipelines.io import dct, jpeg
from pipelines.io.jpeg import markers, reading

KINDS = list(
    itertools.product(["grey", "444", "422", "420", "440", "411"], ["plain", "optimize", "progressive"], [0, 3])
)
every_kind = pytest.mark.parametrize("kind", KINDS, ids=str)


@pytest.fixture(params=["interpreted", "compiled"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(compiling, "_compiled", {})
    monkeypatch.setattr(compiling, "_LOADING_SECONDS", math.inf if request.param == "interpreted" else 0)


def encoded(pixels, sampling="420", coding="plain", restarts=0, quality=90):
    options = {
        cv2.IMWRITE_JPEG_QUALITY: quality,
        cv2.IMWRITE_JPEG_OPTIMIZE: int(coding == "optimize"),
        cv2.IMWRITE_JPEG_PROGRESSIVE: int(coding == "progressive"),
        cv2.IMWRITE_JPEG_RST_INTERVAL: restarts,
    }
    if sampling == "grey":
        pixels = pixels[..., 1]
    else:
        options[cv2.IMWRITE_JPEG_SAMPLING_FACTOR] = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    return cv2.imencode(".jpg", pixels, list(itertools.chain(*options.items())))[1].tobytes()


def saved(pixels, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def edited(content, marker, change):
    """The file with `change` applied to each segment of one kind. It drops those for which that gives None."""
    parts = (change(part) if part.marker == marker else part for part in jpeg.segments(content))
    return b"".join(part.to_bytes() for part in parts if part)


def with_size(content, height, width):
    size = struct.pack(">BHH", 8, height, width)
    return edited(content, markers.SOF0, lambda part: part._replace(body=size + part.body[5:]))


def assert_libjpeg_agrees(image, content):
    Path("theirs.jpg").write_bytes(content)
    theirs = pytest.importorskip("jpeglib").read_dct("theirs.jpg")
    planes = [theirs.Y, theirs.Cb, theirs.Cr] if theirs.has_chrominance else [theirs.Y]
    assert (image.height, image.width) == (theirs.height, theirs.width)
    for component, blocks, number in zip(image.components, planes, theirs.quant_tbl_no[: len(planes)], strict=True):
        assert np.array_equal(component.coefficients, blocks.swapaxes(1, 2).reshape(8 * len(blocks), -1))
        assert np.array_equal(component.table, theirs.qt[number])


@contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


@every_kind
def test_reads_as_libjpeg_does_and_writes_the_same_bytes(small, kind, either_way):
    content = encoded(small[:37, :51], *kind)
    image = jpeg.read(content)
    assert jpeg.to_bytes(image) == content
    assert_libjpeg_agrees(image, content)


@every_kind
def test_libjpeg_reads_changed_coefficients(small, kind):
    image, random = jpeg.read(encoded(small[:37, :51], *kind)), np.random.default_rng(0)
    luma = image.luma.coefficients + random.integers(-1, 2, image.luma.coefficients.shape)
    luma[7, 7], luma[9, 9] = jpeg.LARGEST_AC, -jpeg.LARGEST_AC  # Fitted Huffman tables have no codes for these.
    jpeg.save(image.with_luma(luma), "changed.jpg")
    again = jpeg.read("changed.jpg")
    assert np.array_equal(again.luma.coefficients, luma)
    assert_libjpeg_agrees(again, Path("changed.jpg").read_bytes())


@pytest.mark.parametrize("coding", ["plain", "optimize", "progressive"])
def test_a_changed_file_is_what_libjpeg_would_have_written(small, coding):
    first, second = (encoded(pixels, "grey", coding) for pixels in (small, small[::-1]))
    assert jpeg.to_bytes(jpeg.read(first).with_luma(jpeg.read(second).luma.coefficients)) == second


@pytest.mark.parametrize("coding", ["plain", "progressive"])
@pytest.mark.parametrize("quality", [1, 100])
def test_extreme_pictures_keep_their_bytes(coding, quality):
    pictures = [*hard_covers().values(), hard_covers(1, 1)["noise"], hard_covers(1, 300)["noise"]]
    pictures.append(np.zeros((1500, 1500, 3), np.uint8))  # More empty blocks than one symbol can end.
    for pixels in pictures:
        content = encoded(pixels, "420", coding, quality=quality)
        assert jpeg.to_bytes(jpeg.read(content)) == content


def test_decompressing_gives_the_pixels_that_pillow_shows(photo):
    content = saved(photo, "L", quality=80)
    luma = jpeg.read(content).luma
    assert (
        np.abs(dct.decompress(luma.coefficients, luma.table).clip(0, 255) - Image.open(io.BytesIO(content))).max() < 1
    )


def test_quality_is_read_from_the_table(small):
    assert [jpeg.quality(jpeg.compress(small[:8, :8], level).luma.table) for level in range(2, 101)] == [*range(2, 101)]


def test_grey_keeps_the_luma_and_the_orientation(small):
    tags = Image.Exif()
    tags[0x0112] = 6
    colour = jpeg.read(saved(small[:37, :51], quality=83, progressive=True, exif=tags))
    grey = jpeg.read(jpeg.to_bytes(jpeg.to_grey(colour)))
    assert (len(grey.components), grey.orientation) == (1, 6)
    assert np.array_equal(grey.luma.coefficients, colour.luma.coefficients)
    assert np.array_equal(grey.luma.table, colour.luma.table)


def test_only_metadata_that_shows_is_kept(small):
    tags = Image.Exif()
    tags[0x0112], tags[0x013B] = 8, "private"
    content = jpeg.to_bytes(jpeg.read(saved(small, exif=tags, comment="private", icc_profile=b"colours") + b"private"))
    written = Image.open(io.BytesIO(content))
    assert (dict(written.getexif()), written.info["icc_profile"]) == ({0x0112: 8}, b"colours")
    assert b"private" not in content


def test_harmless_oddities_change_nothing(small, monkeypatch):
    monkeypatch.setattr(reading, "_FIRST_BYTES", 8)
    content = encoded(small)
    for odd in (
        content[:-2],  # No end marker.
        content + content,
        content.replace(b"\xff\xdb", b"stray\xff\xff\xff\xdb", 1),
        edited(content, markers.DHT, lambda _: None),  # A video frame.
    ):
        assert_libjpeg_agrees(jpeg.read(odd), content)
        assert_libjpeg_agrees(jpeg.read(content), jpeg.to_bytes(jpeg.read(odd)))


def test_a_progressive_file_without_its_last_scans_can_hold_any_coefficients(small):
    content = encoded(small, coding="progressive")
    partial = content[: [part.end for part in jpeg.segments(content) if part.coded][3]] + b"\xff\xd9"
    image = jpeg.read(partial)
    assert_libjpeg_agrees(image, partial)
    changed = image.with_luma(image.luma.coefficients + 1)
    assert_libjpeg_agrees(changed, jpeg.to_bytes(changed))


def test_each_refusal_names_its_cause(small):
    content, restarting = encoded(small), encoded(small, restarts=2)

    def with_frame(marker, precision=8):
        return edited(content, markers.SOF0, lambda part: jpeg.Segment(marker, bytes([precision]) + part.body[1:]))

    for source, cause in [
        (b"", "not a JPEG"),
        ("absent.jpg", "Cannot read absent.jpg"),
        (small, "path or bytes"),
        (saved(small, "CMYK"), "CMYK"),
        (saved(small, keep_rgb=True), "in RGB"),
        (with_frame(0xC9), "arithmetic"),
        (with_frame(0xC3), "lossless"),
        (with_frame(markers.SOF1, 12), "12-bit"),
        (with_size(content, 0, 128), "no height"),
        (with_size(content, 65535, 65535), "megapixels"),
        (edited(content, markers.DQT, lambda _: None), "quantisation table"),
        (restarting.replace(b"\xff\xd1", b"\xff\xd2", 1), "restart markers"),
        (content[:2] + b"\xff\x01" * 20000 + content[2:], "segments"),
    ]:
        with pytest.raises(StegoError, match=cause):
            jpeg.read(source)


def test_coefficients_that_no_file_can_hold_are_refused(small):
    image = jpeg.compress(small, 75)
    luma = image.luma.coefficients
    for wrong in (luma[8:], luma / 2, luma.tolist(), np.full_like(luma, 1024), np.full(luma.shape, 2**16)):
        with pytest.raises(StegoError, match="coefficients must"):
            image.with_luma(wrong)


@pytest.mark.parametrize("either_way", ["interpreted"], indirect=True)  # Loading Numba would count too.
def test_memory_follows_the_image_that_is_really_there(small, either_way):
    content = encoded(small[:16, :16])
    jpeg.read(content)
    with memory_under(5), pytest.raises(StegoError, match="missing"):
        jpeg.read(with_size(content, 7000, 7000))
    with open("with-video.jpg", "wb") as file:
        file.write(content)
        file.truncate(2**28)
    with memory_under(5):
        assert jpeg.read("with-video.jpg").width == 16


@pytest.mark.parametrize("kind", [("420", "plain", 0), ("422", "optimize", 1), ("420", "progressive", 0)], ids=str)
def test_a_file_cut_anywhere_is_refused(small, kind):
    content = encoded(small[:24, :24], *kind)
    for length in range(3, len(content) - 2):
        with pytest.raises(StegoError, match="part of the picture is missing"):
            jpeg.read(content[:length])


@pytest.mark.parametrize("kind", [("grey", "plain", 2), ("420", "optimize", 0), ("422", "progressive", 3)], ids=str)
def test_a_mutated_file_is_refused_or_survives_being_written(small, kind, either_way):
    content, random, accepted = encoded(small[:20, :28], *kind), np.random.default_rng(0), 0
    for _ in range(250):
        mutated = bytearray(content)
        for start in random.integers(len(content), size=random.integers(1, 3)):
            mutated[start : start + random.choice([0, 1, 1, 1, 5])] = random.bytes(1)
        try:
            image = jpeg.read(bytes(mutated))
        except StegoError:
            continue
        accepted += 1
        for ours, again in zip(image.components, jpeg.read(jpeg.to_bytes(image)).components, strict=True):
            assert np.array_equal(ours.coefficients, again.coefficients)
    assert 10 < accepted < 240


def test_is_jpeg_goes_by_content(small):
    Path("photo.png").write_bytes(encoded(small))
    Image.fromarray(small).save("photo.jpg", "PNG")
    assert [jpeg.is_jpeg(name) for name in ("photo.png", "photo.jpg", "absent.jpg", ".")] == [True, False, False, False]


def test_transforming_pixels_gives_what_libjpeg_rounds(photo):
    grey = photo[:64, :96, 1]
    luma = jpeg.compress(grey[..., None], 80).luma
    assert np.array_equal(luma.table, jpeg.luma_table(80))
    errors = dct.times_table(dct.transform(grey - 128.0), 1 / luma.table) - luma.coefficients
    assert 0.49 < np.abs(errors).max() < 0.55
