import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

import ganash_tf
from benchmarks.chat_apps import channels
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.carriers.robust import layout
from ganash_tf.carriers.robust.carrier import RobustCarrier
from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError, TooLongError
from pipelines.measure.metrics import psnr

NOTE = Message(np.random.default_rng(0).bytes(64))
PASSWORD = b"correct horse"
TRIP = channels.Trip("Pillow bilinear", 1)
CHANNELS = channels.FOR_ALL | channels.FOR_SHORT | channels.BEYOND
CARRIER = RobustCarrier()


@pytest.fixture(scope="module", autouse=True)
def same_nonces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "secrets", SimpleNamespace(token_bytes=np.random.default_rng(0).bytes))
        yield


@pytest.fixture(scope="module")
def scene(photo):
    """A photo under a clear sky."""
    pixels = np.array(Image.fromarray(photo).resize((900, 601)))
    pixels[:150] = np.linspace((90, 140, 220), (150, 190, 240), 150)[:, None]
    return pixels


@pytest.fixture(scope="module")
def stego(scene):
    return CARRIER.embed(InputImage(scene), NOTE, PASSWORD)


@pytest.fixture(scope="module")
def middling(photo):
    return photo[50:350, 100:500]


def read(image, password=PASSWORD):
    return CARRIER.extract(InputImage(np.asarray(image)), password)


@pytest.mark.parametrize("name", CHANNELS)
def test_a_short_message_survives(stego, name):
    assert read(CHANNELS[name](Image.fromarray(stego.to_array()), TRIP)) == NOTE


@pytest.mark.parametrize("turn", Image.Transpose)
def test_any_way_up(stego, turn):
    assert read(Image.fromarray(stego.to_array()).transpose(turn)) == NOTE


def test_the_mark_is_faint_spares_the_sky_and_says_what_it_survived(scene, stego):
    assert psnr(scene, stego.to_array()) > 45
    assert np.array_equal(stego.to_array()[:130], scene[:130])
    assert stego.notes == [
        "The message survived these tests: 1600 px JPEG 70, 1280 px JPEG 80, 1080 px WEBP 75, 800 px JPEG 60, "
        "512 px JPEG 50."
    ]


def test_only_the_password_shows_the_mark(scene, stego):
    image = InputImage(stego.to_array())
    assert [CARRIER.holds_message(image, password) for password in (PASSWORD, None, b"wrong")] == [True, False, False]
    assert read(stego.to_array(), b"wrong") is None
    assert read(scene) is None


def test_an_earlier_mark_is_wiped_even_if_turned(middling):
    first = np.rot90(CARRIER.embed(InputImage(middling), NOTE, None).to_array())
    cover = InputImage(first)
    second = CARRIER.embed(cover, Message(b"", bundled=True), PASSWORD).to_array()
    assert CARRIER.holds_message(cover, None)
    assert read(second, None) is None
    assert read(second) == Message(b"", bundled=True)


def test_capacity_is_the_limit_and_a_ruined_mark_is_an_error(middling):
    room = CARRIER.capacity(InputImage(middling))
    content = np.random.default_rng(1).bytes(room + 1)
    assert room > 600
    stego = CARRIER.embed(InputImage(middling), Message(content[:room]), None)
    assert read(TRIP.chat(Image.fromarray(stego.to_array())), None) == Message(content[:room])
    with pytest.raises(StegoError, match="too little of it is left"):
        read(np.vstack([middling[:210], stego.to_array()[210:]]), None)
    with pytest.raises(TooLongError, match=f"needs {room + 1} bytes, but the image holds {room}"):
        CARRIER.embed(InputImage(middling), Message(content), None)


@pytest.mark.parametrize("shape", [(1, 1, 3), (60, 80, 3), (3, 4000, 1), (300, 400, 4)])
def test_covers_without_room_are_refused(shape):
    cover = InputImage(np.zeros(shape, np.uint8))
    assert CARRIER.capacity(cover) == 0
    assert CARRIER.extract(cover, None) is None
    with pytest.raises(TooLongError, match="too small or too transparent"):
        CARRIER.embed(cover, Message(b""), None)


@pytest.mark.parametrize(("level", "shape"), [(255, (300, 400, 3)), (0, (200, 900))])
def test_plain_covers_hold_a_note_and_stay_grey(level, shape):
    stego = CARRIER.embed(InputImage(np.full(shape, level, np.uint8)), NOTE, None)
    assert stego.to_array().shape == shape
    assert not np.ptp(np.atleast_3d(stego.to_array()), axis=2).any()
    assert "mottle" in stego.notes[-1]
    assert read(TRIP.chat(Image.fromarray(stego.to_array())), None) == NOTE


def test_alpha_is_kept_and_any_background_will_do(middling):
    alpha = np.full(middling.shape[:2], 255, np.uint8)
    alpha[:, :90] = 0
    stego = CARRIER.embed(InputImage(np.dstack([middling, alpha])), NOTE, None).to_array()
    assert np.array_equal(stego[..., 3], alpha)
    assert read(TRIP.chat(Image.fromarray(stego[..., :3] * (alpha[..., None] > 0))), None) == NOTE


def test_a_jpeg_is_upright_with_its_profile_and_the_metadata_that_was_asked_for(middling):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Maker"})
    Image.fromarray(middling).save("cover.jpg", exif=exif, icc_profile=profile)
    for keep in (False, True):
        ganash_tf.encode("cover.jpg", "hello", "stego.jpg", robust=True, keep_metadata=keep, force=True)
        with Image.open("stego.jpg") as written:
            assert (written.size, written.info["icc_profile"]) == ((300, 400), profile)
            assert dict(written.getexif()) == (
                {ExifTags.Base.Orientation: 1, ExifTags.Base.Make: "Maker"} if keep else {}
            )
    assert ganash_tf.decode("stego.jpg") == b"hello"


def test_a_profile_that_would_ruin_the_mark_is_applied_first(shared_data):
    stego = RobustCarrier(".jpg").embed(InputImage(shared_data / "formats/wide-gamut/rgb-to-gbr-test.jpg"), NOTE, None)
    assert "converted to sRGB" in stego.notes[0]
    assert "icc_profile" not in Image.open(io.BytesIO(stego.to_file())).info


def test_the_rules_read_and_write_without_the_networks(middling, stego):
    rules = RobustCarrier(learned=False)
    assert rules.extract(InputImage(stego.to_array()), PASSWORD) == NOTE
    assert read(rules.embed(InputImage(middling), NOTE, None).to_array(), None) == NOTE


def test_each_sealing_differs_and_any_damage_is_noticed():
    key = layout.Key(None)
    sealed = key.seal(0, b"ends in zeros\0\0")
    assert key.open(sealed) == Message(b"ends in zeros\0\0")
    assert key.seal(0, b"ends in zeros\0\0")[4:] != sealed[4:]
    assert not any(key.open(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]) for at in range(len(sealed)))
    with pytest.raises(StegoError, match="newer release"):
        key.open(key.seal(4, b""))
