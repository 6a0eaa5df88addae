import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import hard_covers, random_bytes

import ganash_tf
from ganash_tf import TrainingOptions
from ganash_tf.carriers.learned import codec, layout
from ganash_tf.carriers.learned.carrier import LearnedCarrier
from ganash_tf.carriers.learned.model import DENSE_MODELS
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.envelope.frame import Message
from pipelines.errors import NoMessageError, StegoError, TooLongError
from pipelines.io.images import Picture
from pipelines.measure import metrics


@pytest.fixture(autouse=True)
def same_salts(monkeypatch):
    monkeypatch.setattr(codec, "os", SimpleNamespace(urandom=np.random.default_rng(0).bytes))


@pytest.fixture(scope="module")
def model():
    return DENSE_MODELS.select().models[0]


def test_plain_decode_finds_the_message_only_with_its_password(small):
    ganash_tf.encode(small, "héllo", "out.png", password="secret", model="paper")
    assert ganash_tf.decode("out.png", password="secret") == "héllo".encode()
    assert not LearnedCarrier(None).holds_message(InputImage("out.png"), None)
    with pytest.raises(NoMessageError):
        ganash_tf.decode("out.png")


def test_the_capacity_fits_and_one_byte_more_does_not(small):
    room = ganash_tf.capacity(small, model="paper")
    assert 8 * room > 2.5 * small[..., 0].size
    assert ganash_tf.decode(ganash_tf.encode(small, random_bytes(room), model="paper")) == random_bytes(room)
    with pytest.raises(TooLongError, match=f"needs {room + 1} bytes.*holds {room}"):
        ganash_tf.encode(small, random_bytes(room + 1), model="paper")


def test_two_bits_a_pixel_keep_35_decibels(small):
    stego = ganash_tf.encode(small, random_bytes(small[..., 0].size // 4), model="paper")
    assert metrics.psnr(small, stego) > 35


def test_a_short_message_changes_only_a_corner_and_keeps_alpha(photo):
    cover = np.dstack([photo, np.full(photo.shape[:2], 7, np.uint8)])
    stego = ganash_tf.encode(cover, b"", model="paper")
    assert ganash_tf.decode(stego) == b""
    assert (stego[..., 3] == 7).all()
    stego[:64, :64] = cover[:64, :64]
    assert (stego == cover).all()


@pytest.mark.parametrize("colour", [(255, 255, 254), (0, 0, 1), (255, 0, 0)])
def test_saturated_covers_hold_their_capacity(colour):
    cover = np.full((48, 64, 3), colour, np.uint8)
    message = random_bytes(ganash_tf.capacity(cover, model="paper"))
    assert len(message) > 500
    assert ganash_tf.decode(ganash_tf.encode(cover, message, model="paper")) == message


def test_unusable_covers_are_refused_with_the_cause(small):
    covers = [
        ("grey", small[..., 0]),
        ("grey", small[..., [0, 0, 0]]),
        ("too small", small[:40]),
        ("transparent", np.dstack([small, np.tri(*small.shape[:2], dtype=np.uint8)])),
        ("colour noise", hard_covers()["noise"]),
    ]
    for cause, cover in covers:
        with pytest.raises(StegoError, match=cause):
            ganash_tf.encode(cover, "x", "out.png", model="paper")
    assert not Path("out.png").exists()


def test_damage_is_named(small):
    stego = ganash_tf.encode(small, random_bytes(2000), model="paper")
    with pytest.raises(StegoError, match="cropped"):
        ganash_tf.decode(stego[:60])
    stego[40:] = small[40:]
    with pytest.raises(StegoError, match="damaged"):
        ganash_tf.decode(stego)


@pytest.mark.parametrize("fields", [{"length": 2**31}, {"length": 0}, {"rows": 1}])
def test_an_impossible_header_is_damage(model, small, monkeypatch, fields):
    stego = codec.embed(model, Picture(small), Message(b"x"), None)
    header, _ = codec.open_header(model, stego, None)
    monkeypatch.setattr(layout.Header, "unpack", lambda _: replace(header, **fields))
    with pytest.raises(StegoError, match="damaged"):
        codec.extract(model, stego, None)


def test_a_clean_photo_costs_no_key_derivation(photo, monkeypatch):
    monkeypatch.delattr(codec.keys, "derive")
    assert LearnedCarrier(None).extract(InputImage(photo), b"password") is None


def test_the_exported_gradient_is_the_decoders_across_tiles_and_edges(model, photo):
    random, stego = np.random.default_rng(0), photo[:100, :30].astype(np.float32)
    signs = random.choice(np.float32([-1, 1]), (100, 30, model.depth))
    gradient, logits = model.gradient(stego, signs)
    assert np.allclose(logits, model.logits(stego), atol=1e-3)
    for rows in (np.s_[:1], np.s_[48:52], np.s_[-1:]):
        nudge = np.zeros_like(stego)
        nudge[rows] = 0.01 * np.sign(gradient[rows])
        up, down = (np.logaddexp(0, -signs * model.logits(stego + way * nudge), dtype=float).sum() for way in (1, -1))
        assert (up - down) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.05)


def test_a_users_run_carries_messages_without_refinement_too(small):
    shutil.copytree(DENSE_MODELS.folders[1], "run")
    assert ganash_tf.decode(ganash_tf.encode(small, "x", model="run"), model="run") == b"x"
    (plain,) = DENSE_MODELS.select("run").models
    plain.can_refine, plain.strengths = False, (1.0, 1.0)  # As in the `table-1` and `steganogan` presets.
    message = Message(random_bytes(codec.capacity(plain, Picture(small))))
    assert codec.extract(plain, codec.embed(plain, Picture(small), message, None), None) == message


def test_an_undertrained_run_is_refused(photos, small, caplog):
    run = ganash_tf.train(photos, "run", preset="paper", options=TrainingOptions(steps=2, seed=0))
    assert (run.folder / "gradient.tflite").exists()
    assert "too many bits wrongly" in caplog.text
    with pytest.raises(StegoError, match=r"reads \d\d% of bits wrongly"):
        ganash_tf.encode(small, "x", "out.png", model="run")
    assert not Path("out.png").exists()


def test_the_reader_mends_more_than_the_writer_relies_on():
    random, slots = np.random.default_rng(0), layout.Slots(np.ones((32, 64, 4), bool), b"key")
    signs, first, either = np.empty((32, 64, 4), np.float32), 0, 0
    for _ in range(12):
        slots.write(content := random.bytes(266), signs)
        logits = 1.1 * signs + 1.5 * random.standard_normal(signs.shape, np.float32)
        first += slots.holds(logits, content)
        either += content in slots.readings(logits, len(content))
    assert either > first > 0
