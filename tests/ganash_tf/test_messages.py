"""`encode`, `decode` and `capacity` with the shipped models."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import hard_covers, random_bytes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ganash_tf import NoMessageError, StegoError, TooLongError, capacity, decode, encode
from ganash_tf.gan.model import MODELS
from pipelines.io.formats import png
from pipelines.measure.metrics import psnr, worst_tile_psnr
from pipelines.runs.catalogue import Selection


@pytest.mark.parametrize(
    "message", [b"", b"\0", b"tail\0\0\0", bytes(range(256)), "日本語 🙂\r\nnext".encode(), "é".encode("utf-16")]
)
@pytest.mark.parametrize("password", [None, "correct horse"])
def test_every_byte_comes_back(small, message, password):
    assert decode(encode(small, message, password=password), password=password) == message


def test_every_length_to_600_comes_back(small):
    for size in range(601):
        message = random_bytes(size, size)
        assert decode(encode(small[:48, :56, 1], message)) == message


def test_messages_near_capacity_come_back(small):
    for shortfall in range(100):
        message = random_bytes(capacity(small) - shortfall, shortfall)
        assert decode(encode(small, message)) == message


@pytest.mark.parametrize("name", hard_covers())
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("share", [0.01, 0.3, 1])
def test_hard_covers_are_never_refused(name, grey, share):
    cover = hard_covers()[name][..., 0] if grey else hard_covers()[name]
    message = random_bytes(int(capacity(cover) * share))
    stego = encode(cover, message)
    assert stego.shape == cover.shape
    assert decode(stego) == message
    assert worst_tile_psnr(cover, stego) > 42


@given(st.integers(1, 60), st.integers(1, 400), st.integers(1, 4), st.floats(0, 1), st.integers(0, 2**32))
def test_any_shape_holds_what_capacity_says(height, width, channels, share, seed):
    cover = np.random.default_rng(seed).integers(256, size=(height, width, channels), dtype=np.uint8)
    if height * width < 300:
        cover = np.tile(cover, (300, 1, 1))
    message = random_bytes(round(capacity(cover) * share), seed)
    assert decode(encode(cover, message)) == message


def test_capacity_is_exact_and_fits_with_a_password(photo):
    cover = photo[:360, :360]
    size = capacity(cover)
    assert 8 * size / 360**2 >= 3.9
    assert decode(encode(cover, random_bytes(size), password="p"), password="p") == random_bytes(size)
    with pytest.raises(TooLongError, match=f"needs {size + 1} bytes.* holds {size}"):
        encode(cover, random_bytes(size + 1))


def test_quality(photo):
    cover = photo[:360, :360]
    assert psnr(cover, encode(cover, random_bytes(capacity(cover)))) > 50
    assert psnr(cover, encode(cover, random_bytes(100))) > 77
    grey = np.asarray(Image.fromarray(cover).convert("L"))
    assert psnr(grey, encode(grey, random_bytes(capacity(grey)))) > 46


def test_short_messages_prefer_texture(photo):
    cover = photo[:200, :400].copy()
    cover[:, 200:] = 120
    changed = (encode(cover, random_bytes(200)) != cover).any(axis=2)
    assert changed[:, :200].sum() > 3 * changed[:, 200:].sum()


def test_text_longer_than_capacity_fits_when_it_compresses(small):
    text = "All work and no play. " * 5000
    assert len(text) > 10 * capacity(small)
    assert decode(encode(small, text)) == text.encode()


def test_wrong_or_missing_password_reads_as_a_clean_image(small):
    def complaint(image, password):
        with pytest.raises(NoMessageError) as caught:
            decode(image, password=password)
        return str(caught.value)

    stego = encode(small, "secret", password="right")
    assert complaint(stego, "wrong") == complaint(small, "wrong")
    assert complaint(stego, None) == complaint(small, None)
    # Refused, or anyone could pass off a message as the password holder's.
    assert "has no password, so anyone could have written it" in complaint(encode(small, "forged"), "right")


def test_accents_may_be_composed_or_not(small):
    assert decode(encode(small, "x", password="caf\u00e9"), password="cafe\u0301") == b"x"


def test_empty_password_is_refused(small):
    with pytest.raises(StegoError, match="password is empty"):
        encode(small, "x", password="")


def test_two_encodings_share_few_changes(photo):
    first, second = ((encode(photo, bytes(20) + random_bytes(500), password="p") != photo).any(2) for _ in range(2))
    assert (first & second).sum() < 0.25 * first.sum()  # Both favour the same textures.


def test_growing_damage_gives_the_message_or_an_error(small):
    message, random = random_bytes(3000), np.random.default_rng(1)
    stego = encode(small, message)
    survived = []
    for count in [1] * 20 + [3, 10, 30, 100, 1000, 10000]:
        damaged = stego.copy()
        damaged.reshape(-1)[random.integers(damaged.size, size=count)] ^= 1
        try:
            assert decode(damaged) == message
            survived.append(True)
        except StegoError:
            survived.append(False)
    assert all(survived[:20])
    assert not survived[-1]


def test_transparent_pixels_carry_nothing(small):
    alpha = np.random.default_rng(0).choice(np.array([0, 1, 128, 255], np.uint8), small.shape[:2])
    cover = np.dstack([small, alpha])
    message = random_bytes(capacity(cover))
    stego = encode(cover, message)
    assert np.array_equal(stego[..., 3], alpha)
    assert np.array_equal(stego[alpha == 0], cover[alpha == 0])
    stego[alpha == 0] = 0
    assert decode(stego) == message


@pytest.mark.parametrize("name", ["a.bmp", "a.tiff", "a.webp", "a.png"])
@pytest.mark.parametrize("grey", [False, True])
def test_lossless_resave_keeps_the_message(small, name, grey):
    Image.fromarray(encode(small[..., 1] if grey else small, "kept")).save(name, lossless=True)
    assert decode(name) == b"kept"


@pytest.mark.parametrize("name", ["tagged.png", "tagged.tif"])
@pytest.mark.parametrize("turns", [0, 1], ids=["tag only", "pixels turned too"])
@pytest.mark.parametrize("grey", [False, True])
def test_orientation_tag_added_later_keeps_the_message(small, name, turns, grey):
    tags = Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(np.rot90(encode(small[..., 1] if grey else small, "kept"), turns)).save(name, exif=tags)
    assert decode(name) == b"kept"


def test_grey_saved_as_colour_stays_grey(small):
    cover = np.dstack([small[..., 1]] * 3)
    message = random_bytes(capacity(cover))
    stego = encode(cover, message, "out.png")
    assert stego.shape == cover.shape
    assert (stego == stego[..., :1]).all()
    assert decode("out.png") == decode(stego[..., 0]) == message


def test_python_callers_hear_that_there_is_no_password(cover):
    script = "import ganash_tf as g; g.encode('cover.png', 'x'); g.encode('cover.png', 'x', password='p')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr.count(b"anyone with this tool can read") == 1


def test_a_file_that_would_not_open_again_is_not_written(small, monkeypatch):
    encode_png = png.encode
    monkeypatch.setattr(png, "encode", lambda *arguments: encode_png(*arguments)[:-100])
    with pytest.raises(StegoError, match="damaged"):
        encode(small, "x", "out.png")
    assert not os.listdir()


def test_later_edits_name_the_likely_cause(small):
    stego = Image.fromarray(encode(small, "lost"))
    stego.save("lossy.jpg", quality=100)
    with pytest.raises(NoMessageError, match="re-compressed"):
        decode("lossy.jpg")
    for edited in (stego.crop((1, 0, 128, 96)), stego.resize((64, 48))):
        with pytest.raises(NoMessageError, match="resized, cropped"):
            decode(np.asarray(edited))


@pytest.mark.parametrize("image", [np.zeros((64, 64, 3)), np.zeros((3, 64, 64), np.uint8), np.zeros(9, np.uint8), None])
def test_bad_arrays_are_refused(image):
    with pytest.raises(StegoError, match=r"uint8|channels"):
        encode(image, "x")


def test_threads_may_share_the_models(small):
    messages = [random_bytes(40 * index, index) for index in range(32)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda message: decode(encode(small, message)), messages)) == messages


@pytest.fixture
def grouped_model(monkeypatch):
    """The shipped colour model, made to write the grouped layout as a run of format version 1 does."""
    monkeypatch.setattr("ganash_tf.carriers.layered.codec.room", lambda _: -1)
    return MODELS.select().models[0]


def test_repair_mends_an_encoder_that_errs(small, grouped_model, monkeypatch):
    model, random = grouped_model, np.random.default_rng(0)
    embed = model.embed_pixels
    monkeypatch.setattr(
        model, "embed_pixels", lambda *inputs: embed(*inputs) ^ (random.random((len(inputs[1]), 1)) < 0.1)
    )
    for size in (100, capacity(small)):
        assert decode(encode(small, random_bytes(size))) == random_bytes(size)


def test_a_version_1_image_of_a_model_that_changes_every_pixel_is_read(photo, grouped_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ganash_tf.carriers.pixels.grouped._LARGEST_GROUP", 1)
        stego = encode(photo[:200, :200], "dense")
    monkeypatch.setattr("ganash_tf.gan.recipes.Recipe.sparse", False)
    assert decode(stego) == b"dense"


def test_an_encoder_that_does_nothing_is_refused(small, grouped_model, monkeypatch, tmp_path):
    monkeypatch.setattr(grouped_model, "embed_pixels", lambda windows, _: windows[:, 1, 1])
    with pytest.raises(StegoError, match="could not hide"):
        encode(small, "x", "out.png")
    assert not list(tmp_path.iterdir())


def test_a_resumed_model_that_reads_only_the_header_lets_the_earlier_one_try(small, grouped_model, monkeypatch):
    stego, earlier = encode(small, random_bytes(2000)), grouped_model
    resumed = copy.copy(earlier)
    resumed.read_pixels = lambda pixels: earlier.read_pixels(pixels) ^ (len(pixels) > 1000)  # Only the body is so long.
    monkeypatch.setattr(MODELS, "select", lambda _: Selection([resumed]))
    with pytest.raises(StegoError, match="damaged"):
        decode(stego)
    monkeypatch.setattr(MODELS, "select", lambda _: Selection([resumed], earlier=lambda: [earlier]))
    assert decode(stego) == random_bytes(2000)
