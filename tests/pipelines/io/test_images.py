"""Ordinary image files in, and a PNG that looks the same out."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from ganash_tf import StegoError, decode, encode
from pipelines.io import images
from pipelines.measure.metrics import psnr


def test_every_sample_file_round_trips_and_keeps_its_look(shared_data):
    files = [path for path in (shared_data / "formats").rglob("*.*") if path.suffix != ".txt"]
    assert len(files) > 60
    for path in files:
        encode(path, "ok", "out.png", force=True)
        cover, stego = images.load(path), images.load("out.png")
        assert decode("out.png") == b"ok", path
        assert psnr(cover.pixels, stego.pixels) > 48, path
        assert np.array_equal(cover.alpha, stego.alpha), path
        assert cover.colour_tags.keys() <= stego.colour_tags.keys(), path


def test_png_suite_reads_as_libpng_reads_it(shared_data):
    for path in (shared_data / "formats" / "pngsuite").glob("*.png"):
        expected, found = cv2.imread(str(path), cv2.IMREAD_UNCHANGED), images.load(path)
        expected = np.atleast_3d(expected / (257 if expected.dtype == np.uint16 else 1))
        assert np.abs(found.pixels - expected[..., :3][..., ::-1]).max() <= 1, path
        assert found.channels == 1 or path.stem[4] not in "04", path
        if expected.shape[2] == 4:
            assert np.abs(found.alpha - expected[..., 3]).max() <= 1, path
        if path.stem.startswith("tb"):
            assert set(np.unique(found.alpha)) == {0, 255}, path


def test_sample_files_come_out_upright_and_in_their_colours(shared_data):
    def difference(first, second):
        first, second = (images.load(shared_data / "formats" / name).pixels for name in (first, second))
        return np.abs(first.astype(int) - second).mean()

    assert difference("exif-orientation/Portrait_6.jpg", "exif-orientation/Portrait_1.jpg") < 5
    assert difference("pillow/hopper_orientation_6.webp", "pillow/hopper.webp") < 8
    assert difference("pillow/pil_sample_cmyk.jpg", "pillow/pil_sample_rgb.jpg") < 25
    assert difference("pillow/hopper_16bit.pgm", "pillow/hopper_gray.jpg") < 12


def test_sixteen_bit_grey_is_scaled_with_a_notice():
    Image.fromarray(np.array([[0, 257, 32896, 65535]], np.uint16)).save("deep.png")
    picture = images.load("deep.png")
    assert picture.to_array().tolist() == [[0, 1, 128, 255]]
    assert "8 bits" in picture.changes[0]


def test_first_frame_is_used_with_a_notice():
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
    frames[0].save("two.gif", save_all=True, append_images=frames[1:])
    picture = images.load("two.gif")
    assert picture.pixels[0, 0].tolist() == [255, 0, 0]
    assert "first" in picture.changes[0]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp", ".tiff", ".gif", ".avif", ".ppm"])
def test_half_a_file_is_refused(small, suffix):
    path = Path("half" + suffix)
    Image.fromarray(small).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(StegoError, match="half"):
        images.load(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16000, 60000])
def test_too_many_pixels_are_refused_from_the_header(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(StegoError, match="250 megapixels"):
        images.load("huge.png")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(1, 1), (3, 400_000), (700, 901)])
def test_written_files_read_the_same_in_pillow_and_libpng(channels, shape):
    array = np.random.default_rng(0).integers(256, size=(*shape, channels), dtype=np.uint8)
    images.save(images.load(array), "out.png")
    assert np.array_equal(np.atleast_3d(Image.open("out.png")), array)
    order = {1: [0], 2: [0, 3], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
    assert np.array_equal(np.atleast_3d(cv2.imread("out.png", cv2.IMREAD_UNCHANGED))[..., order], array)


def test_flattening_applies_gamma_and_primaries():
    def shown(pixel, **tags):
        return images.flattened(images.Picture(np.array([[pixel]], np.uint8), colour_tags=tags))[0, 0].tolist()

    assert shown([128], gamma=1.0) == [188]  # Half the light, in sRGB.
    assert shown([200, 50, 0], chromaticity=(0.3127, 0.329, 0.3, 0.6, 0.64, 0.33, 0.15, 0.06)) == [50, 200, 0]
    assert shown([200, 50, 0], chromaticity=(0,) * 8) == [200, 50, 0]
