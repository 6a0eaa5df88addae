"""Files in many formats, odd metadata, huge inputs and little memory, through each command that they affect."""

import functools
import json
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import STEGO, capped, random_bytes, refused, stego
from PIL import Image, ImageCms

import ganash_tf
import glsnet_tf
from ganash_tf.carriers.pixels import grouped
from ganash_tf.envelope import frame, keys
from ganash_tf.gan.model import MODELS
from pipelines.comparison import compare
from pipelines.io import images
from pipelines.measure.metrics import psnr


def test_every_sample_file_works_in_every_command(shared_data, small):
    files = [path for path in (shared_data / "formats").rglob("*.*") if path.suffix != ".txt"]
    assert [verdict for verdict in glsnet_tf.detect(files) if verdict.error and "too small" not in verdict.error] == []
    assert glsnet_tf.make_pairs(files, "lsbm:0.4", "pairs", size=64)["skipped"] == []
    for path in files:
        picture = images.load(path)
        if picture.pixels.size > 2 * 10**6:
            continue  # Slow, and of a kind that smaller files have too.
        assert compare(path, picture.to_array())[0].difference.changed == 0, path
        assert ganash_tf.hide(small, path).secret_psnr > 15, path  # Hard-edged test patterns fare worst.
        if np.count_nonzero(picture.pixels[..., 0] >= 0 if picture.alpha is None else picture.alpha) > 64**2:
            ganash_tf.hide(path, small[:40, :40], "out.png", force=True)
            saved = images.load("out.png")
            assert psnr(picture.pixels, saved.pixels) > 34, path
            assert np.array_equal(picture.alpha, saved.alpha), path
            assert ganash_tf.reveal("out.png").shape[:2] == (40, 40), path


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        ("encode --image phone.jpg --text x -o stego.png", ["stego.png"]),
        ("hide --image phone.jpg --secret phone.jpg", ["stego.png"]),
        ("make-pairs --covers phone.jpg --embedder lsb -o pairs", ["pairs/cover/phone.png", "pairs/stego/phone.png"]),
    ],
)
def test_outputs_are_upright_in_their_colours_and_without_private_metadata(small, command, outputs):
    tags = Image.Exif()
    tags[0x0112], tags[0x010F] = 6, "Private Camera"
    tags.get_ifd(0x8825)[2] = (48.0, 51.0, 24.0)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(small).save("phone.jpg", exif=tags, icc_profile=profile, comment="private", quality=98)
    stego(*command.split())
    for path in outputs:
        with Image.open(path) as saved:
            assert psnr(np.rot90(small, -1), np.asarray(saved)) > 30
            assert saved.info == {"icc_profile": profile}


@pytest.mark.parametrize("command", ["encode --text x", "hide --secret deep.png"])
def test_what_reading_loses_is_announced(small, command):
    Image.fromarray(small[..., 0].astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(small).save("two.gif", save_all=True, append_images=[Image.fromarray(small[::-1])])
    assert b"8 bits" in stego(*command.split(), "--image", "deep.png").stderr
    assert b"first of its frames" in stego(*command.split(), "--image", "two.gif", "--force").stderr


@pytest.mark.parametrize(
    ("command", "name"), [("encode --text x", "x.avif"), ("hide --secret cover.png", "x.jpg"), ("reveal", "x.jpg")]
)
def test_lossy_outputs_are_refused(cover, command, name):
    assert "PNG" in refused(*command.split(), "--image", cover, "-o", name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "shift_jis"])
def test_message_files_come_back_as_saved(cover, encoding):
    saved = "café 日本\r\nunix\nmac\r\x1a ".encode(encoding, "replace")
    Path("letter.txt").write_bytes(saved)
    stego("encode", "--image", cover, "--file", "letter.txt")
    assert stego("decode").stdout == saved


def test_a_phone_photo_and_a_megabyte_fit_in_bounded_memory(photo):
    images.save(images.Picture(np.tile(photo, (8, 7, 1))), "large.png")
    message = random_bytes(2**20)
    assert "No message" in refused("decode", "--image", "large.png", **capped(600))
    stego("encode", "--image", "large.png", "--file", "-", stdin=message, **capped(600))
    assert stego("decode", **capped(600)).stdout == message
    assert json.loads(stego("compare", "--cover", "large.png", "--stego", "stego.png", "--json").stdout)["psnr"] > 55


@pytest.mark.parametrize(
    "command",
    [
        "encode --image huge.png --text x",
        "decode --image huge.png",
        "capacity --image huge.png",
        "hide --image cover.png --secret huge.png",
        "reveal --image huge.png",
        "detect huge.png",
        "compare --cover huge.png --stego cover.png",
        "make-pairs --covers huge.png --embedder lsb -o pairs",
    ],
)
def test_too_many_pixels_are_refused_under_a_memory_cap(cover, command):
    content = bytearray(Path(cover).read_bytes())
    content[16:24] = struct.pack(">2I", 16000, 16000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    assert "250 megapixels" in refused(*command.split(), **capped(400))


def test_messages_past_the_limit_are_refused_under_a_memory_cap(photo, cover):
    assert "limit of 256 MiB" in refused("encode", "--image", cover, "--file", "/dev/zero", **capped(500))

    compressor = zlib.compressobj(wbits=-15)
    bomb = (compressor.compress(bytes(2**20)) + compressor.flush(zlib.Z_FULL_FLUSH)) * 400
    layout = grouped._Layout(MODELS.select().models[0], images.Picture(np.tile(photo, (2, 2, 1))))
    pixels = grouped._write(layout, bytes(16), keys.derive(bytes(16), None), frame.DEFLATED, bomb)
    images.save(images.Picture(pixels), "bomb.png")
    assert "limit of 256 MiB" in refused("decode", "--image", "bomb.png", **capped(300))


@pytest.mark.parametrize("command", ["encode --text x --password-file password", "hide --secret cover.png"])
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["address space", "data"])
def test_a_low_memory_cap_is_named(cover, command, limit):
    Path("password").write_text("swordfish")
    for megabytes in (60, 200, 280) if limit == resource.RLIMIT_AS else (64, 80):
        done = subprocess.run(
            [*STEGO, *command.split(), "--image", cover, "--force"],
            capture_output=True,
            preexec_fn=functools.partial(resource.setrlimit, limit, (megabytes * 2**20,) * 2),
        )
        assert done.returncode == 0 or done.stderr.startswith(b"Error: Out of memory"), done.stderr.decode()


def test_an_internal_error_is_not_reported_as_no_message(cover):
    script = "import sys, cli; sys.modules['ai_edge_litert.interpreter'] = None; cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "decode", "--image", cover], capture_output=True)
    assert done.returncode == 1
    assert b"ai_edge_litert" in done.stderr
    assert b"No message" not in done.stderr
