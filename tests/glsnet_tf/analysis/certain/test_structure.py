"""Data in a file that is no part of its picture, and the ordinary things that must not be taken for it."""

import base64
import contextlib
import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from conftest import random_bytes
from PIL import Image, PngImagePlugin

from glsnet_tf.analysis.certain import structure
from glsnet_tf.analysis.evidence import Suspect
from pipelines.errors import StegoError
from pipelines.io import images, jpeg

TEXT = b"Meet at the old bridge at noon."
FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF", "HEIF"]
pillow_heif.register_heif_opener()


def archive(content=TEXT):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        zipped.writestr(zipfile.ZipInfo("letter"), content)
    return file.getvalue()


PAYLOADS = {"archive": archive(), "text": TEXT, "random": random_bytes(700)}
each_payload = pytest.mark.parametrize("payload", PAYLOADS.values(), ids=PAYLOADS)


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def outcome(content):
    Path("suspect").write_bytes(content)
    return structure.check(Suspect("suspect"))


def found(content):
    return [(finding.test, finding.content) for finding in outcome(content).findings]


def chunk(kind, data):
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def with_chunk(png, kind, data):
    return png[:-12] + chunk(kind, data) + png[-12:]


def with_segment(content, marker, body):
    return content[:2] + jpeg.Segment(marker, body).to_bytes() + content[2:]


def from_camera(pixels):
    exif = Image.Exif()
    exif[271], exif.get_ifd(0x8769)[37500] = "Maker", b"notes"
    return saved(pixels, "JPEG", exif=exif)


@pytest.mark.parametrize("kind", FORMATS)
def test_appended_data_is_found_exactly_and_padding_is_not(small, kind):
    clean = saved(small, kind)
    assert (outcome(clean).findings, outcome(clean).unchecked) == ((), ())
    assert found(clean + bytes(900)) == found(clean + b"\r\n") == []
    for payload in PAYLOADS.values():
        assert found(clean + payload) == [("appended-data", payload)]


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_never_breaks_the_walk(small, kind):
    clean, random = saved(small[:24, :24], kind), np.random.default_rng(0)
    for _ in range(40):
        content = np.frombuffer(clean, np.uint8).copy()
        content[random.integers(12, min(len(content), 300), size=3)] = random.choice([0, 1, 127, 255], 3)
        with contextlib.suppress(StegoError):
            assert len(outcome(content[: random.integers(32, 2 * len(content))].tobytes()).findings) <= 20


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_archive_after_a_file_that_is_cut_short(small, kind):
    assert [content for _, content in found(saved(small, kind)[:-300] + archive())] == [archive()]


def ordinary_trailers(pixels):
    main, preview = from_camera(pixels), saved(pixels[::2, ::2], "JPEG")
    video = b"".join((len(data) + 8).to_bytes(4) + kind + data for kind, data in [(b"ftyp", b"mp42"), (b"mdat", TEXT)])
    note = b"\0\0\1\x0a\x0e\0\0\0Image_UTC_Data1700000000000"
    directory = struct.pack("<4s2I2H2I", b"SEFH", 106, 1, 0, 0xA01, len(note), len(note))
    other = Image.fromarray(255 - pixels)
    both = saved(pixels, "MPO", save_all=True, append_images=[other])
    return {
        "preview": (main, preview),
        "preview without its first byte": (main, b"\0" + preview[1:]),
        "gain map": (main, saved(255 - pixels, "JPEG", xmp=b'<x hdrgm:Version="1.0"/>')),
        "second picture": (both[: jpeg.image_end(both)], both[jpeg.image_end(both) :]),
        "motion photo": (saved(pixels, "JPEG", xmp=b'<x GCamera:MotionPhoto="1"/>'), video),
        "Samsung": (main, note + directory + struct.pack("<I4s", len(directory), b"SEFT")),
    }


@each_payload
def test_what_cameras_append_is_no_finding_but_what_lies_beside_it_is(small, payload):
    for name, (main, trailer) in ordinary_trailers(small).items():
        assert found(main + trailer) == [], name
        assert found(main + trailer + payload) == found(main + payload + trailer) == [("appended-data", payload)], name


def test_another_picture_or_a_video_that_nothing_announces_is_a_finding(photo, small):
    for payload in (saved(photo[300:340, :60], "JPEG"), ordinary_trailers(small)["motion photo"][1]):
        assert found(from_camera(small) + payload) == [("appended-data", payload)]


def test_a_cameras_leftovers_are_named_as_unchecked_and_still_searched(small):
    main = from_camera(small)
    leftovers = random_bytes(1024 - len(main) % 512)
    assert outcome(main + leftovers).findings == ()
    assert "only searched for archives" in outcome(main + leftovers).unchecked[0]
    assert found(main + leftovers + archive().ljust(512, b"\1")) == [("embedded-file", archive())]
    assert found(main + leftovers + archive()) == [("appended-data", archive())]


def test_an_archive_that_holds_a_preview_stays_whole(small):
    payload = archive(saved(small[::2, ::2], "JPEG"))
    assert found(from_camera(small) + payload) == [("appended-data", payload)]


@each_payload
def test_png_chunks(small, payload):
    clean = saved(small, "PNG")
    assert found(with_chunk(clean, b"stEg", payload)) == [("stray-data", payload)]
    assert found(with_chunk(clean, b"IDAT", payload)) == [("stray-data", payload)]
    assert found(clean[:-12] + chunk(b"IEND", payload)) == [("stray-data", payload)]
    assert found(with_chunk(clean, b"tEXt", b"Comment\0" + payload)) == [("metadata", payload)]
    assert found(with_chunk(clean, b"zTXt", b"note\0\0" + zlib.compress(payload))) == [("metadata", payload)]
    encoded = base64.b64encode(payload)
    assert found(with_chunk(clean, b"iTXt", b"Software\0\0\0\0\0" + encoded)) == [("metadata", encoded)]
    rows = b"".join(b"\0" + row.tobytes() for row in small)
    longer = clean[:33] + chunk(b"IDAT", zlib.compress(rows + payload)) + clean[-12:]
    assert found(longer) == [("stray-data", payload)]


def test_ordinary_png_text(small):
    info = PngImagePlugin.PngInfo()
    for key, text in {
        "Software": "Matplotlib version3.9.0, https://matplotlib.org/",
        "Creation Time": "Mon 04 Jan 2027 12:00:00",
        "Title": "The old bridge at noon",
        "Comment": "Created with GIMP",
        "date:create": "2024-03-06T10:33:07+00:00",
        "Thumb::URI": "file:///home/user/a.jpg",
        "parameters": "a bridge at noon\nSteps: 20, Sampler: Euler",
        "Raw profile type exif": "\nexif\n 200\n" + random_bytes(200).hex(),
        "frame": "1234567",
    }.items():
        info.add_text(key, text, zip=len(text) > 100)
    assert found(saved(small, "PNG", pnginfo=info, dpi=(72, 72))) == []


@pytest.mark.parametrize("size", [(128, 60), (128, 200), (100, 96), (64, 30)])
def test_an_edited_png_size_is_found_and_mended(small, size):
    clean = saved(small, "PNG")
    edited = clean[:16] + struct.pack(">2I", *size) + clean[24:]
    assert found(edited) == [("png-size", clean)]
    if size[0] == 128:  # The height shows without the help of the old CRC.
        assert found(edited[:8] + chunk(b"IHDR", edited[16:29]) + edited[33:]) == [("png-size", clean)]


def test_pixel_data_is_not_unpacked_without_limit(small, monkeypatch):
    monkeypatch.setattr("glsnet_tf.analysis.certain.structure.png._MOST_SURPLUS_BYTES", 2**20)
    clean = saved(small, "PNG")
    assert found(clean[:33] + chunk(b"IDAT", zlib.compress(bytes(2**24))) + clean[-12:]) == [("png-size", None)]


@each_payload
def test_jpeg_segments(small, payload):
    for clean in (saved(small, "JPEG"), from_camera(small)):
        assert found(with_segment(clean, 0xFE, payload)) == [("metadata", payload)]
        assert found(with_segment(clean, 0xE9, payload)) == [("metadata", payload)]
    clean = saved(small, "JPEG")
    assert found(clean[:-2] + payload + clean[-2:]) == [("stray-data", payload)]
    assert found(clean[:20] + TEXT + clean[20:]) == [("stray-data", TEXT)]


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_blocks": 1}, {"optimize": True}])
def test_ordinary_jpegs(small, options):
    comment = "CREATOR: gd-jpeg v1.0 (using IJG JPEG v62), quality = 90\n"
    assert found(saved(small, "JPEG", comment=comment, quality=98, **options)) == []


def test_before_the_end_marker_of_a_progressive_jpeg(small):
    clean = saved(small, "JPEG", progressive=True)
    for payload in (TEXT, archive()):
        ((_, content),) = found(clean[:-2] + payload + clean[-2:])
        assert content.endswith(payload)


def test_only_a_few_editors_trailers_are_believed(small):
    clean, trailer = saved(small, "JPEG"), bytes(range(40)) + b"cbipcbbl"
    assert found(clean + trailer) == []
    assert found(clean + trailer + TEXT) == [("appended-data", TEXT)]
    assert [test for test, _ in found(clean + trailer * 1200)] == ["appended-data"]


def test_exif_captions_and_what_stegano_puts_in_their_place(small):
    exif, packed = Image.Exif(), zlib.compress(base64.b64encode(TEXT))
    exif[270] = TEXT.decode()
    assert found(saved(small, "JPEG", exif=exif, comment=TEXT)) == []
    exif[270] = packed
    assert found(saved(small, "JPEG", exif=exif)) == [("metadata", packed)]


def test_an_archive_inside_a_profile(small):
    profile = (132 + len(archive())).to_bytes(4) + bytes(32) + b"acsp" + bytes(92) + archive()
    assert found(saved(small, "JPEG", icc_profile=profile)) == [("embedded-file", archive())]


def test_gif_webp_and_bmp_hiding_places(small):
    assert found(saved(small, "GIF", comment=TEXT, loop=0)) == [("metadata", TEXT)]
    webp = saved(small, "WEBP")[8:] + b"note" + struct.pack("<I", 700) + PAYLOADS["random"]
    assert found(b"RIFF" + struct.pack("<I", len(webp)) + webp) == [("stray-data", PAYLOADS["random"])]
    bmp = saved(small, "BMP")
    moved = bmp[:10] + struct.pack("<I", 54 + len(TEXT)) + bmp[14:54] + TEXT + bmp[54:]
    assert found(moved) == [("stray-data", TEXT)]
    assert np.array_equal(images.load("suspect").pixels, small)


def test_ordinary_files_of_every_format(shared_data):
    files = [*(shared_data / "formats").rglob("*.*"), *(shared_data / "cases").iterdir()]
    assert [(path.name, finding) for path in files for finding in structure.check(Suspect(path)).findings] == []
