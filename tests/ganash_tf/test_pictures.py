"""`hide` and `reveal` with the shipped models."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers, refused, stego
from PIL import Image

from ganash_tf import NoMessageError, StegoError, hide, reveal
from ganash_tf.baluja import codec
from ganash_tf.baluja.model import MODELS
from pipelines.io import images
from pipelines.measure.metrics import psnr, worst_tile_psnr


@pytest.fixture(scope="module")
def secret(photo):
    return photo[250:346, 330:458]


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("size", [(200, 300), (197, 298), (199, 297)])
def test_quality_through_a_file_is_what_hide_reports(photo, grey, size):
    pixels = photo[..., 1] if grey else photo
    cover, secret = pixels[: size[0], : size[1]], pixels[-size[0] :, -size[1] :]
    hidden = hide(cover, secret, "stego.png")
    revealed = reveal("stego.png")
    assert np.array_equal(revealed, hidden.revealed)
    assert psnr(cover, images.load("stego.png").to_array()) == hidden.cover_psnr > 40
    assert psnr(secret, revealed) == hidden.secret_psnr > 35
    assert psnr(secret[-1], revealed[-1]) > 28
    assert psnr(secret[:, -1], revealed[:, -1]) > 28


@pytest.mark.parametrize("name", hard_covers())
def test_the_cover_does_not_disturb_the_secret(small, secret, name):
    cover = hard_covers(96, 128)[name]
    cover[0, 0] = 255, 0, 0  # Or the plain ones would count as grey.
    hidden = hide(cover, secret)
    assert hidden.secret_psnr == pytest.approx(hide(small, secret).secret_psnr, abs=0.3)
    assert hidden.cover_psnr > 35


@pytest.mark.parametrize("grey", [False, True])
def test_8_bit_convolutions_hide_as_well(photo, grey, monkeypatch):
    pixels = photo[..., 1] if grey else photo
    cover, secret = pixels[:200, :300], pixels[-200:, -300:]
    exact = hide(cover, secret)
    monkeypatch.setattr("ganash_tf.baluja.model._LEAST_SAMPLES_IN_8_BITS", 0)
    quick = hide(cover, secret)
    assert not np.array_equal(quick.stego, exact.stego)
    assert (quick.cover_psnr, quick.secret_psnr) == pytest.approx((exact.cover_psnr, exact.secret_psnr), abs=0.1)


def test_a_plain_secret_leaves_no_bands_in_a_gradient():
    covers = hard_covers(256, 256)
    change = hide(covers["gradient"], covers["white"]).stego.astype(float) - covers["gradient"]
    assert np.ptp(change[:, 8:-8].mean(axis=(0, 2))) < 1


def test_tiles_leave_no_seams(photo, monkeypatch):
    cover, secret, model = photo[:201, :303], photo[-201:, -303:], MODELS.select().models[0]
    whole = hide(cover, secret)
    monkeypatch.setattr(model, "tile", 64)
    assert worst_tile_psnr(reveal(whole.stego), whole.revealed) > 65
    assert (hide(cover, secret).stego != whole.stego).mean() < 0.002


@pytest.mark.parametrize(
    ("given", "returned"),
    [((40, 30), (40, 30)), ((120, 80), (120, 80)), ((400, 600), (85, 128)), ((400, 100), (128, 32))],
)
def test_a_secret_keeps_its_proportions(photo, small, given, returned):
    secret = photo[: given[0], : given[1]]
    revealed = reveal(hide(small, secret).stego)
    assert revealed.shape[:2] == returned
    assert psnr(revealed, np.asarray(Image.fromarray(secret).resize(returned[::-1], Image.Resampling.LANCZOS))) > 30


def test_grey_stays_grey(small, secret, caplog):
    assert reveal(hide(small, secret[..., 0]).stego).shape == secret.shape[:2]
    with caplog.at_level("INFO", "stego"):
        hidden = hide(small[..., 0], secret)
    assert "come back grey" in caplog.text
    assert hidden.stego.ndim == 2
    assert np.array_equal(reveal(np.dstack([hidden.stego] * 3)), hidden.revealed)


def test_grey_saved_as_colour_stays_grey(small, secret, caplog):
    hidden = hide(np.dstack([small[..., 1]] * 3), secret)
    assert "come back grey" in caplog.text
    assert np.array_equal(hidden.stego, np.dstack([hide(small[..., 1], secret).stego] * 3))
    assert np.array_equal(reveal(hidden.stego), hidden.revealed)


@pytest.mark.parametrize("shape", ["disc", "scattered"])
@pytest.mark.parametrize("grey", [False, True])
def test_a_mostly_transparent_cover_survives_a_lossless_resave(photo, secret, shape, grey, caplog):
    rows, columns = np.indices((200, 300))
    is_visible = np.hypot(rows - 100, columns - 200) < 70 if shape == "disc" else (7 * rows + columns) % 4 == 0
    cover = np.dstack([photo[:200, :300, : 1 if grey else 3], is_visible * np.uint8(255)])
    hidden = hide(cover, secret)
    assert hidden.secret_psnr > 33
    assert hidden.revealed.shape[0] > 90
    assert np.array_equal(hidden.stego[~is_visible], cover[~is_visible])
    Image.fromarray(hidden.stego).save("copy.webp", lossless=True)
    assert np.array_equal(reveal("copy.webp"), hidden.revealed)
    assert "edited" not in caplog.text


def test_a_secret_under_transparent_pixels_is_still_read(small, secret):
    """Format version 1 laid it there."""
    cover = images.load(np.dstack([small, (np.indices(small.shape[:2])[1] > 30) * np.uint8(255)]))
    written, _ = codec.embed(MODELS.select().models[0], cover, images.load(secret))
    assert psnr(reveal(written.stego.to_array()), secret) > 33


def test_an_invisible_cover_is_refused(small):
    with pytest.raises(StegoError, match="visible pixels"):
        hide(np.dstack([small, np.zeros(small.shape[:2], np.uint8)]), small)


def test_orientation_tag_added_later_keeps_the_picture(small, secret):
    hidden, tags = hide(small, secret), Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(hidden.stego).save("tagged.tif", exif=tags)
    assert np.array_equal(reveal("tagged.tif"), hidden.revealed)


def test_what_transparency_covers_in_the_secret_is_not_sent(small, secret):
    assert reveal(hide(small, np.dstack([secret, np.zeros(secret.shape[:2], np.uint8)])).stego).min() > 240


def test_clean_and_recompressed_images_reveal_nothing(small, secret):
    Image.fromarray(hide(small, secret).stego).save("lossy.jpg", quality=100)
    for image in (small, "lossy.jpg", *hard_covers().values(), small[:8, :8]):
        with pytest.raises(NoMessageError):
            reveal(image, "secret.png")
    assert not Path("secret.png").exists()


def test_a_small_edit_is_reported(small, secret, caplog):
    edited = hide(small, secret).stego
    caplog.clear()
    reveal(edited)
    assert not caplog.text
    edited[:3, :3] = 0
    assert psnr(reveal(edited)[40:], secret[40:]) > 30
    assert "edited" in caplog.text


def test_unknown_model_asks_for_an_upgrade(small, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MODELS.select().models[0], "id", 77)
        hidden = hide(small, small)
    with pytest.raises(StegoError, match="Upgrade"):
        reveal(hidden.stego)


def test_commands(cover, secret):
    Image.fromarray(secret).save("map.png")
    Image.fromarray(secret[:40, :40]).save("tiny.png")
    done = stego("hide", "--image", cover, "--secret", "map.png", "--json")
    assert b"lossy and not encrypted" in done.stderr
    stego("reveal")
    assert psnr(secret, images.load("secret.png").pixels) == pytest.approx(json.loads(done.stdout)["secret_psnr"])
    assert "--force" in refused("reveal")
    assert "No hidden picture" in refused("reveal", "--image", cover, "-o", "x.png")
    assert "PNG" in refused("hide", "--image", cover, "--secret", "map.png", "-o", "x.jpg")
    assert "too small" in refused("hide", "--image", "tiny.png", "--secret", "map.png", "-o", "x.png")
    assert "also an input" in refused("hide", "--image", cover, "--secret", "map.png", "-o", "map.png", "--force")


@pytest.mark.parametrize("grey", [False, True])
def test_a_picture_with_a_password_needs_it(photo, secret, grey, caplog):
    hidden = hide(photo[:200, :300, : 1 if grey else 3], secret, password="right")
    assert hidden.secret_psnr > 33
    assert np.array_equal(reveal(hidden.stego, "out.png", password="right"), hidden.revealed)
    assert Path("out.png").stat().st_mode & 0o077 == 0
    assert "not encrypted" not in caplog.text
    for password, cause in ((None, "may need a password"), ("wrong", "may be wrong")):
        with pytest.raises(NoMessageError, match=cause):
            reveal(hidden.stego, password=password)
    hidden.stego[:3, :3] = 0
    reveal(hidden.stego, password="right")
    assert "edited" in caplog.text


def test_the_low_bits_show_no_outline_even_beside_a_second_picture_under_the_same_password():
    """A plain secret is the worst case: any repeat in the dither shows as equal levels."""
    cover, secret = hard_covers(512, 64)["white"][..., 0], np.zeros((512, 64), np.uint8)

    def agreements(password):
        first, second = (hide(cover, secret, password=password).stego % 8 for _ in range(2))
        return [(first == second).mean(), (first[:256] == first[256:]).mean()]

    assert min(agreements(None)) > 0.8
    assert agreements("p") == pytest.approx([1 / 8, 1 / 8], abs=0.02)


def test_a_small_secret_changes_the_whole_cover_alike(photo, secret):
    change = np.abs(hide(photo, secret).stego.astype(int) - photo)
    assert change[:96, :128].mean() == pytest.approx(change[200:, 300:].mean(), abs=0.1)


def test_a_picture_without_a_password_is_shown_with_a_warning(small, secret, caplog):
    hidden = hide(small, secret)
    assert np.array_equal(reveal(hidden.stego, password="p"), hidden.revealed)
    assert "anyone could have written it" in caplog.text


def test_the_estimate_for_a_large_secret_is_close(photo, monkeypatch):
    monkeypatch.setattr(codec, "_LEAST_PIXELS_TO_ESTIMATE", 0)
    monkeypatch.setattr(codec, "_PATCHES", 8)
    hiding, fitted = codec.embed(MODELS.select().models[0], images.load(photo), images.load(np.rot90(photo)), b"p")
    assert hiding.estimated_psnr(fitted) == pytest.approx(psnr(fitted, hiding.reveal()), abs=1)
