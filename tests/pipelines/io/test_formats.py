"""Unusual ways to store an ordinary picture, and the structure of the PNGs that we write."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from ganash_tf import StegoError, decode, encode
from pipelines.io import images
from pipelines.measure.metrics import psnr

HDR = bytes([9, 16, 0, 1])  # BT.2020 primaries, the PQ curve, RGB, full range.


def write_tiff(planes, size, bits, photometric):
    """An uncompressed little-endian TIFF with one strip for each plane."""
    count, length = len(planes), len(planes[0])
    tags = {256: [size[1]], 257: [size[0]], 258: [bits] * count, 259: [1], 262: [photometric]}
    tags |= {273: [8 + length * index for index in range(count)], 277: [count], 278: [size[0]], 279: [length] * count}
    tags[284] = [2 if count > 1 else 1]
    body, entries = b"".join(planes), b""
    for tag, values in tags.items():
        entries += struct.pack("<2H2I", tag, 4, len(values), values[0] if len(values) == 1 else 8 + len(body))
        body += struct.pack(f"<{len(values)}I", *values)
    header = struct.pack("<2sHI", b"II", 42, 8 + len(body))
    Path("odd.tif").write_bytes(header + body + struct.pack("<H", len(tags)) + entries + bytes(4))
    return "odd.tif"


def test_tiffs_that_are_stored_another_way(small):
    grey, size = small[..., 1].astype("<u2"), small.shape[:2]
    planes = [(small[..., channel].astype("<u2") * 257).tobytes() for channel in range(3)]
    assert np.array_equal(images.load(write_tiff(planes, size, 16, 2)).pixels, small)
    assert np.array_equal(images.load(write_tiff([(65535 - grey * 257).tobytes()], size, 16, 0)).to_array(), grey)
    bits = np.unpackbits(np.rint(grey / 255 * 4095).astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
    assert np.array_equal(images.load(write_tiff([np.packbits(bits).tobytes()], size, 12, 1)).to_array(), grey)


@pytest.mark.parametrize("name", ["turned.tif", "turned.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(small, name, orientation):
    stored, tags = small[..., 1], Image.Exif()
    tags[0x0112] = orientation
    Image.fromarray(stored).save(name, exif=tags)
    flips = [stored, stored[:, ::-1], stored[::-1, ::-1], stored[::-1]]
    shown = [*flips, stored.T, stored.T[:, ::-1], stored.T[::-1, ::-1], stored.T[::-1]][orientation - 1]
    assert np.array_equal(images.load(name).to_array(), shown)
    assert np.array_equal(images.load(name, upright=False).to_array(), stored)


def test_only_the_orientation_matters_in_sloppy_exif(small):
    orientation, text_as_resolution = struct.pack("<2H2I", 0x112, 3, 1, 6), struct.pack("<2HI4s", 0x11A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + text_as_resolution + bytes(4)
    Image.fromarray(small).save("sloppy.jpg", exif=exif, quality=98)
    assert psnr(images.load("sloppy.jpg").pixels, np.rot90(small, -1)) > 30


@pytest.mark.parametrize("padding", [2**21, 2**21 + 1], ids=["well formed", "odd length"])
def test_large_metadata_round_trips(small, padding):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(padding)
    profile = len(profile).to_bytes(4) + profile[4:]
    Image.fromarray(small).save("profile.jpg", icc_profile=profile)
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", " " * padding, zip=True)
    Image.fromarray(small).save("xmp.png", pnginfo=chunks)
    for name in ("xmp.png", "profile.jpg"):
        encode(name, "ok", "out.png", force=True)
        assert decode("out.png") == b"ok"
    assert images.load("out.png").colour_tags == {"icc_profile": profile}


def test_hdr_tags_reach_the_stego(small):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", HDR)
    Image.fromarray(small).save("hdr.png", pnginfo=chunks)
    pillow_heif.from_pillow(Image.fromarray(small)).save("hdr.heic", color_primaries=9, transfer_characteristics=16)
    Image.fromarray(small).save("plain.avif", speed=10)
    Path("hdr.avif").write_bytes(Path("plain.avif").read_bytes().replace(b"nclx\0\x01\0\x0d", b"nclx\0\x09\0\x10"))
    for name in ("hdr.png", "hdr.heic", "hdr.avif", "plain.avif"):
        encode(name, "ok", "out.png", force=True)
        assert (b"cICP" + HDR in Path("out.png").read_bytes()) == name.startswith("hdr"), name


def test_a_heic_that_is_cut_short_is_refused(photo):
    pillow_heif.from_pillow(Image.fromarray(photo[:200, :200])).save(file := io.BytesIO())
    Path("half.heic").write_bytes(file.getvalue()[: len(file.getvalue()) * 3 // 4])
    with pytest.raises(StegoError, match="damaged"):
        images.load("half.heic")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_is_byte_for_byte_what_a_common_library_writes(photo, channels):
    stego = encode(np.dstack([photo, photo[..., 0] | 1])[..., -channels:], "x", "out.png")
    if channels == 2:
        Image.fromarray(stego).save("library.png")
    else:
        cv2.imwrite("library.png", stego if channels == 1 else stego[..., [2, 1, 0, 3][:channels]])
    assert Path("out.png").read_bytes() == Path("library.png").read_bytes()


def test_the_reported_files_show_their_picture_and_round_trip(shared_data):
    plain = images.load(shared_data / "cases" / "plain.png").pixels
    for path in (shared_data / "cases").iterdir():
        if not path.name.startswith("clean"):
            encode(path, "ok", "out.png", force=True)
            pixels = images.without_idle_colour(images.load("out.png").pixels)
            assert psnr(images.with_channels(plain, pixels.shape[2]), pixels) > 30, path
            assert decode("out.png") == b"ok", path
