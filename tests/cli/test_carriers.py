"""Which carrier and output a command picks, and what it advises."""

import os
from pathlib import Path

import pytest
from conftest import hard_covers, random_bytes, refused, stego
from PIL import Image

from ganash_tf import NoMessageError, StegoError, capacities, carriers, decode, encode
from ganash_tf.encoding import Encoding
from ganash_tf.envelope import keys
from pipelines.io.images import Picture, to_png


@pytest.fixture
def phone(photo):
    Image.fromarray(photo[100:292, 200:456]).save("phone.jpg", quality=90)
    return "phone.jpg"


def default_output(image, message=None, **options):
    return str(Encoding(image, message, None, name_output=True, force=True, **options).run(None)[0])


def test_a_jpeg_stays_a_jpeg_and_bare_decode_finds_it(phone):
    assert "Neither stego.jpg nor stego.png" in refused("decode")
    assert (
        stego("encode", "--image", "/dev/stdin", "--text", "hi", stdin=Path(phone).read_bytes()).stdout
        == b"stego.jpg\n"
    )
    assert stego("decode").stdout == b"hi"
    Path("stego.png").touch()
    assert "Both stego.jpg and stego.png" in refused("decode")


def test_the_default_output_is_a_jpeg_only_for_a_camera_photo_and_a_message_that_fits(phone, cover, caplog):
    room = capacities(phone)["jpeg"].fits
    assert default_output(phone, files={"named.bin": random_bytes(room)}) == "stego.jpg"
    assert default_output(phone, random_bytes(room + 1)) == "stego.png"
    assert "does not fit in a JPEG" in caplog.text
    assert "use `stego decode stego.png`" in caplog.text
    assert (decode("stego.jpg"), decode("stego.png")) == (random_bytes(room), random_bytes(room + 1))
    assert default_output(cover, "x") == "stego.png"
    with pytest.raises(StegoError, match="needs"):
        default_output(phone, random_bytes(room + 1), keep_metadata=True)


def test_a_png_in_place_of_a_jpeg_replaces_nothing(phone):
    Path("stego.png").write_text("mine")
    with pytest.raises(StegoError, match="already exists"):
        Encoding(phone, random_bytes(9000), None, name_output=True).run(None)
    assert sorted(os.listdir()) == [phone, "stego.png"]


def test_an_array_from_a_jpeg_cover_holds_its_message(phone):
    assert decode(encode(phone, "x")) == b"x"


def test_advice_is_one_line_and_only_when_it_is_due(phone, caplog):
    def advice(cover, message, output):
        caplog.clear()
        encode(cover, message, output, force=True)
        return " ".join(line for line in caplog.messages if "detect" in line)

    found = capacities(phone)
    discreet = found["jpeg"].discreet
    assert 0 == found["png"].discreet < discreet < found["jpeg"].fits
    assert advice(phone, random_bytes(discreet), "out.jpg") == ""
    assert advice(phone, bytes(10 * discreet), "out.jpg") == ""
    assert f"up to {discreet:,} bytes" in advice(phone, random_bytes(discreet + 1), "out.jpg")
    assert "is a JPEG" in advice(phone, "x", "out.png")
    assert "looks like a screenshot" in advice(hard_covers(256, 256)["screenshot"], "x", "out.png")


@pytest.mark.parametrize("name", ["sent.jpg", "sent.webp"])
def test_a_recompressed_stego_points_to_robust(phone, name):
    Image.fromarray(encode(phone, "x", "out.jpg")).save(name, quality=70)
    with pytest.raises(NoMessageError, match=r"re-compressed.*--robust"):
        decode(name)


def test_reading_a_jpeg_takes_one_key_derivation_and_no_pixels(phone, monkeypatch):
    encode(phone, "x", "out.jpg", password="p")
    calls, derive = [], keys.derive
    monkeypatch.setattr(keys, "derive", lambda *given, **named: calls.append(given) or derive(*given, **named))
    monkeypatch.setattr("pipelines.io.images.load", None)
    assert decode("out.jpg", password="p") == b"x"
    assert len(calls) == 1


def test_robust_through_the_commands(photo, caplog):
    Image.fromarray(photo).resize((1000, 700)).save("phone.jpg", quality=95)
    assert b"survived" in stego("encode", "--image", "phone.jpg", "--text", "hi", "--robust").stderr
    Image.open("stego.jpg").resize((800, 560)).save("sent.webp")
    assert stego("decode", "sent.webp").stdout == b"hi"
    encode("stego.jpg", "newer", "again.jpg")
    assert "may still give away" in caplog.text
    assert decode("again.jpg") == b"newer"
    with pytest.raises(StegoError, match="Without --robust"):
        encode(photo, random_bytes(9000), robust=True)


def test_paper_names_the_shipped_model_unless_a_run_has_that_name(small):
    stego("encode", "--image", "/dev/stdin", "--text", "hi", "--model", "paper", stdin=bytes(to_png(Picture(small))))
    assert decode("stego.png") == decode("stego.png", model="paper") == b"hi"
    Path("paper").mkdir()
    assert carriers.run_of("paper") is None
    Path("paper/config.json").touch()
    assert carriers.run_of("paper") == "paper"
