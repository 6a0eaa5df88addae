"""Messages in JPEG files: what comes back, what the file keeps, and where the changes go."""

import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers, random_bytes
from PIL import ExifTags, Image, ImageCms

import ganash_tf
from ganash_tf.carriers.jpeg import blocks, covers, likelihood
from ganash_tf.carriers.jpeg.carrier import JpegCarrier
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.envelope.frame import Message
from pipelines.errors import NoMessageError, StegoError, TooLongError
from pipelines.io import dct, images, jpeg
from pipelines.io.jpeg import markers
from pipelines.measure.metrics import psnr

TAGS, IFD = ExifTags.Base, ExifTags.IFD
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(pixels, name="cover.jpg", mode=None, **options):
    image = Image.fromarray(pixels)
    image.convert(mode or image.mode).save(name, **options)
    return name


def capacity(cover):
    return JpegCarrier().capacity(InputImage(cover))


def round_trip(cover, message=b"hello", **options):
    shown = ganash_tf.encode(cover, message, "stego.jpg", force=True, **options)
    assert ganash_tf.decode("stego.jpg", password=options.get("password")) == message
    return shown


def embedded(cover, length, **options):
    return JpegCarrier(**options).embed_in(cover, Message(random_bytes(length)), None, salt=b"seed").luma.coefficients


@pytest.mark.parametrize("quality", [1, 50, 100])
@pytest.mark.parametrize("name", hard_covers())
def test_a_hard_cover_takes_its_capacity_and_no_more(name, quality):
    cover = saved(hard_covers(99, 131)[name], quality=quality)
    room = capacity(cover)
    assert room > 0 or quality < 100
    if room:
        round_trip(cover, random_bytes(room))
    with pytest.raises(TooLongError):
        round_trip(cover, random_bytes(room + 1))


@pytest.mark.parametrize("length", [0, 1, 2, 7, 8, 33, 100])
def test_short_messages(small, length):
    round_trip(saved(small), random_bytes(length))


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (8, 8), (8, 16)])
def test_a_tiny_cover_holds_nothing(shape):
    cover = saved(hard_covers(*shape)["noise"])
    assert capacity(cover) == JpegCarrier().discreet_capacity(InputImage(cover)) == 0
    with pytest.raises(TooLongError, match="too small"):
        round_trip(cover, b"")
    with pytest.raises(NoMessageError):
        ganash_tf.decode(cover)


def test_a_cover_one_block_high():
    cover = saved(hard_covers(8, 600)["noise"])
    round_trip(cover, random_bytes(capacity(cover)))


def test_a_large_cover_takes_several_polar_blocks(photo):
    cover = saved(np.tile(photo[..., 1], (2, 1)))
    assert psnr(round_trip(cover, random_bytes(capacity(cover)))[..., None], images.load(cover).pixels) > 35


def test_a_message_spreads_until_it_finds_enough_texture(photo):
    pixels = np.full((1600, 1600, 1), 30, np.uint8)
    pixels[:400, :320] = photo[:, -320:, 1:2]
    cover = covers.Cover(jpeg.compress(pixels, 85))
    changes = embedded(cover, 450) - cover.image.luma.coefficients
    assert np.count_nonzero(changes) == np.count_nonzero(changes[:408, :328])
    # The first polar blocks alone have about 230 of the 2,000 textured blocks.
    assert blocks.from_plane(changes, 50, 40).any(axis=1).sum() > 300


def test_coefficients_at_the_limit_stay_within_it():
    cover = jpeg.compress(np.zeros((64, 64, 1), np.uint8), 100)
    extreme = np.random.default_rng(0).choice([-jpeg.LARGEST_AC, jpeg.LARGEST_AC], (64, 64))
    extreme[::8, ::16] = -1024
    jpeg.save(cover.with_luma(extreme), "cover.jpg")
    round_trip("cover.jpg", random_bytes(capacity("cover.jpg")))


def test_only_the_password_reads_it(small):
    round_trip(saved(small), password="right")
    with pytest.raises(NoMessageError):
        ganash_tf.decode("stego.jpg", password="wrong")


def test_one_changed_coefficient_is_mended_and_more_are_reported_as_damage(small):
    round_trip(saved(small))
    message, stego = ganash_tf.decode("stego.jpg"), jpeg.read("stego.jpg")
    for column in (0, 8):  # One block of each stage.
        luma = stego.luma.coefficients.copy()
        luma[0, column + 1] += 1
        jpeg.save(stego.with_luma(luma), "edited.jpg")
        assert ganash_tf.decode("edited.jpg") == message
    luma[0, 10:13] += 2
    jpeg.save(stego.with_luma(luma), "edited.jpg")
    with pytest.raises(StegoError, match="damaged"):
        ganash_tf.decode("edited.jpg")


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0, "restart_marker_blocks": 5}, {"progressive": True}], ids=str
)
def test_the_stego_has_the_covers_structure(small, options):
    round_trip(saved(small[:93, :125], quality=85, **options), random_bytes(50))

    def headers(path):
        fitted = [markers.DHT] if "progressive" in options else []
        return [part[:2] for part in jpeg.segments(Path(path).read_bytes()) if part.marker not in fitted]

    assert headers("stego.jpg") == headers("cover.jpg")
    before, after = jpeg.read("cover.jpg").components, jpeg.read("stego.jpg").components
    luma, *chroma = (one.coefficients - other.coefficients for one, other in zip(before, after, strict=True))
    assert np.abs(luma).max() == 1
    assert not any(part.any() for part in (*chroma, luma[88:], luma[:, 120:]))


@pytest.mark.skipif(not shutil.which("jpegtran"), reason="jpegtran is absent")
@pytest.mark.parametrize("options", ["-optimize", "-progressive", "-restart 1", "-grayscale"])
def test_a_lossless_copy_keeps_the_message(small, options):
    round_trip(saved(small[:93, :125]))
    subprocess.run(["jpegtran", *options.split(), "-outfile", "copy.jpg", "stego.jpg"], check=True)
    assert ganash_tf.decode("copy.jpg") == b"hello"


@pytest.mark.skipif(not shutil.which("jpegtran"), reason="jpegtran is absent")
def test_a_large_arithmetic_coded_jpeg_is_read_and_named(photo):
    saved(photo, quality=98)
    subprocess.run(["jpegtran", "-arithmetic", "-outfile", "copy.jpg", "cover.jpg"], check=True)
    assert Path("copy.jpg").stat().st_size > 2**16  # What Pillow would give libjpeg at a time.
    assert np.array_equal(images.load("copy.jpg").pixels, images.load("cover.jpg").pixels)
    with pytest.raises(NoMessageError, match="arithmetic-coded"):
        ganash_tf.decode("copy.jpg")


def test_costing_only_the_blocks_in_use_makes_the_same_changes(photo, monkeypatch):
    cover, stegos = covers.Cover(jpeg.compress(photo[:203, :301], 85)), []
    for share in (0, np.inf):
        monkeypatch.setattr("ganash_tf.carriers.jpeg.canvas._MOST_COSTED_ALONE", share)
        stegos.append(JpegCarrier().embed_in(cover, Message(b"hello"), None, salt=bytes(16)).luma.coefficients)
    assert np.array_equal(*stegos)


@pytest.mark.parametrize("name", ["cover.jpg", "cover.png"])
@pytest.mark.parametrize("keep", [False, True])
def test_metadata_is_kept_only_on_request_and_never_a_preview(small, name, keep):
    Image.fromarray(small[::8, ::8]).save(preview := io.BytesIO(), "JPEG")
    tags = Image.Exif()
    tags.update({TAGS.Orientation: 6, TAGS.Artist: "private", 0xC000: preview.getvalue()})
    tags[IFD.Exif] = {TAGS.MakerNote: b"the maker's own preview", TAGS.LensModel: "a lens"}
    tags[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    shown = round_trip(saved(small, name, exif=tags, icc_profile=PROFILE), keep_metadata=keep)
    content, stego = Path("stego.jpg").read_bytes(), Image.open("stego.jpg")
    assert psnr(shown, np.rot90(small, -1)) > 30
    assert np.array_equal(shown, images.load("stego.jpg").pixels)
    assert stego.info["icc_profile"] == PROFILE
    assert (content.count(markers.SIGNATURE), b"preview" in content) == (1, False)
    assert [b"private" in content, b"a lens" in content, bool(stego.getexif().get_ifd(IFD.GPSInfo))] == [keep] * 3


def test_pixels_become_the_jpeg_that_pillow_would_write(small):
    round_trip(small)
    ours, theirs = (Path(name).read_bytes() for name in ("stego.jpg", saved(small, quality=covers.QUALITY)))
    assert [part[:2] for part in jpeg.segments(ours)] == [part[:2] for part in jpeg.segments(theirs)]
    assert round_trip(small[..., 1]).ndim == 2


def test_transparent_parts_become_white(small, caplog):
    alpha = np.tile(np.uint8(255) * (np.arange(128) >= 32), (96, 1))
    assert round_trip(np.dstack([small, alpha]))[:, :16].min() > 250
    assert "transparen" in caplog.text


@pytest.mark.parametrize("options", [{"mode": "CMYK"}, {"keep_rgb": True}], ids=str)
def test_an_unusual_jpeg_goes_through_its_pixels(small, options, caplog):
    assert psnr(round_trip(saved(small, quality=95, **options)), small) > 30
    assert "compressed anew" in caplog.text


def test_rounding_errors_steer_the_changes(small):
    cover = covers.as_jpeg(InputImage(small))
    errors = cover.rounding_errors()
    for known, (least, most) in ((cover, (0.3, 0.5)), (replace(cover, luma_pixels=None), (-0.1, 0.1))):
        changes = blocks.from_plane(embedded(known, 50) - cover.image.luma.coefficients, 12, 16, blocks.MODES)
        assert least < (changes * errors)[changes != 0].mean() < most


def predicted(plane, table):
    shape = len(plane) // 8, plane.shape[1] // 8
    shown = likelihood.inputs(
        blocks.from_plane(plane, *shape), blocks.crosses(*shape), table.reshape(1, 64).astype(np.float32)
    )
    return np.array(likelihood.predict(likelihood.shipped_weights(), *shown))


def test_the_network_never_sees_the_coefficient_that_it_judges(small):
    luma = jpeg.compress(small, 75).luma
    before = predicted(luma.coefficients, luma.table)
    for index, mode in enumerate(blocks.MODES):
        changed = luma.coefficients.copy()
        changed[divmod(mode, 8)] += 5
        assert np.allclose((predicted(changed, luma.table) - before)[:, index, 0], [5, 0, 0, 0], atol=1e-3)


def test_balancing_keeps_the_cover_as_likely_as_it_was(photo):
    cover = covers.Cover(jpeg.compress(photo, 75))
    luma = cover.image.luma

    def surprise(plane):
        return -np.log(likelihood.of_offsets(*predicted(plane, luma.table))).sum()

    length = dct.nonzero_ac(luma.coefficients) // 20
    plain, balanced = (
        surprise(embedded(cover, length, use_network=use)) - surprise(luma.coefficients) for use in (False, True)
    )
    assert abs(balanced) < plain / 3


def test_only_photos_are_called_discreet(photo):
    def discreet(pixels, quality=85):
        return JpegCarrier().discreet_capacity(InputImage(saved(pixels, quality=quality)))

    assert 0 < discreet(photo[:128]) < discreet(photo) < capacity("cover.jpg") / 4
    drawn = hard_covers(256, 256)
    assert [discreet(photo, 100), discreet(drawn["screenshot"]), discreet(drawn["white"])] == [0, 0, 0]
