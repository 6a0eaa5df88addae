"""The default pixel carrier: where its changes go, and what a damage does."""

import numpy as np
import pytest
from conftest import hard_covers, random_bytes
from PIL import Image

import ganash_tf
from ganash_tf import NoMessageError, StegoError
from ganash_tf.carriers.layered import codec as layered
from ganash_tf.carriers.layered import leads
from ganash_tf.carriers.pixels import codec, grouped
from ganash_tf.carriers.pixels.canvas import PixelCanvas
from ganash_tf.carriers.pixels.discretion import discreet_bytes
from ganash_tf.carriers.pixels.lattices import PixelMedium
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import MODELS
from ganash_tf.gan.phases import Phases
from ganash_tf.gan.recipes import MIXES
from pipelines.io.images import Picture

COLOUR, GREY = MODELS.select().models


@pytest.mark.parametrize("channels", [1, 3])
def test_salt_header_and_body_all_avoid_flat_areas(small, channels):
    cover = np.pad(small[..., :channels], ((0, 160), (0, 0), (0, 0)), constant_values=128).squeeze()
    for size in (0, 300):
        change = ganash_tf.encode(cover, random_bytes(size), password="secret").astype(int) - cover
        assert np.abs(change).max() == 1
        assert not change[len(small) :].any()


@pytest.mark.parametrize("password", [None, "secret"])
def test_one_damaged_pixel_is_mended_wherever_it_is(small, password):
    stego = ganash_tf.encode(small, "hello", password=password)
    for row, column in np.ndindex(2, 2):  # The lead's lattice, the witness's, and the other two.
        for channel in range(1 if password else 3):
            damaged = stego.copy()
            damaged[40 + row, 50 + column, channel] ^= 3
            assert ganash_tf.decode(damaged, password=password) == b"hello"


def test_more_damage_beside_an_intact_lead_is_named(small):
    stego = ganash_tf.encode(small, random_bytes(500))
    stego[41, :9] ^= 1
    with pytest.raises(StegoError, match="damaged"):
        ganash_tf.decode(stego)


def test_a_damaged_pixel_in_a_grey_stego_that_is_saved_as_colour(small):
    stego = ganash_tf.encode(small[..., [1, 1, 1]], "hello")
    stego[41, 50, 0] ^= 1
    assert ganash_tf.decode(stego) == b"hello"


def test_the_encoder_keeps_smooth_colours_smooth(photo):
    cover = photo[100:228, 200:328, 1:2] // 2 + np.array([40, 20, 5], np.uint8)

    def tinted_share(balanced):
        stego = codec.embed(COLOUR, Picture(cover), Message(random_bytes(400)), None, balanced=balanced)
        change = stego.pixels.astype(int) - cover
        return (np.ptp(change, axis=2) > 0).sum() / change.any(axis=2).sum()

    assert tinted_share(True) < 0.5 < 0.9 < tinted_share(False)


@pytest.mark.parametrize("share", [0.002, 0.7, 1])
def test_pictures_of_many_blocks(photo, monkeypatch, share):
    monkeypatch.setattr("ganash_tf.carriers.layered.plan.LONGEST", 2**12)
    cover = np.dstack([photo[:399, :341], np.tri(399, 341, 250, np.uint8)])
    message = random_bytes(int(share * ganash_tf.capacity(cover)))
    stego = ganash_tf.encode(cover, message)
    assert np.array_equal(stego[cover[..., 3] == 0], cover[cover[..., 3] == 0])
    stego[300, 201, 0] ^= 1
    assert ganash_tf.decode(stego) == message


def test_a_layer_that_proves_too_full_is_relieved(small):
    class OneWay(PixelCanvas):
        """Its survey sees every change allowed, and then most of those in the second layer are forbidden."""

        def weights(self, stage, positions, bits):
            weights = super().weights(stage, positions, bits)
            if stage == 3:
                forbidden = np.flatnonzero(positions % 4)
                weights[self.read(stage, positions)[forbidden] ^ 1, forbidden] = 0
                weights[self.read(stage, positions)[forbidden] ^ 3, forbidden] = 0
            return weights

    cover, message = Picture(np.ascontiguousarray(small[..., :1])), random_bytes(800)
    canvas = OneWay(GREY, cover, 8 * len(message))
    layered.embed(canvas, 0, message, None, salt=bytes(16))
    assert layered.extract(canvas, None) == Message(message)
    positions = np.flatnonzero(np.arange(canvas.sizes[3]) % 4).astype(np.uint32)
    assert not ((canvas.read(3, positions) ^ PixelMedium(GREY, cover).read(3, positions)) & 1).any()


def test_a_later_layout_asks_for_an_upgrade(small):
    canvas = PixelCanvas(COLOUR, Picture(np.ascontiguousarray(small)), 8)
    layered.embed(canvas, 16, b"x", None)
    with pytest.raises(StegoError, match="pgrade"):
        ganash_tf.decode(canvas.pixels)


def test_an_authentic_header_that_claims_too_much_is_damage(small, monkeypatch):
    stego = ganash_tf.encode(small, "x")
    opened = leads.open_lead
    for header in (leads.Header(0, 2**32 - 1, (1,) * 4), leads.Header(0, 1, (2**16 - 1,) * 4)):
        monkeypatch.setattr(leads, "open_lead", lambda *given, header=header: (header, opened(*given)[1]))
        with pytest.raises(StegoError, match="damaged"):
            ganash_tf.decode(stego)


def test_a_public_message_of_version_1_does_not_outlast_a_new_one(photo):
    old = grouped.embed(COLOUR, Picture(photo), 0, b"old", None, bytes(16)).pixels
    assert ganash_tf.decode(old) == b"old"
    with pytest.raises(NoMessageError):
        ganash_tf.decode(ganash_tf.encode(old, "new", password="secret"))


@pytest.mark.parametrize(("channels", "depth"), MIXES)
def test_every_pixel_reaches_every_phase_without_wrapping(channels, depth):
    phases, random = Phases(channels, depth), np.random.default_rng(0)
    pixels = random.choice(np.array([0, 1, 2, 3, 99, 252, 253, 254, 255], np.uint8), (50000, channels))
    wanted = random.integers(2**depth, size=len(pixels), dtype=np.uint8)
    moved = phases.moved(pixels, wanted)
    assert np.array_equal(moved.astype(int) @ MIXES[channels, depth] % 2**depth, wanted)
    assert np.abs(moved.astype(int) - pixels).max() <= 3


def test_a_former_jpeg_hides_nothing(photo):
    Image.fromarray(photo).save("photo.jpg", quality=95)
    assert discreet_bytes(Picture(np.asarray(Image.open("photo.jpg")))) == 0


def test_the_discreet_figure_follows_texture_and_the_root_of_the_area(photo):
    covers = hard_covers(200, 200)
    assert [discreet_bytes(Picture(covers[name])) for name in ("white", "gradient", "screenshot")] == [0, 0, 0]
    one, sixteen = (discreet_bytes(Picture(np.tile(photo, (side, side, 1)))) for side in (1, 4))
    assert 100 < 2 * one < sixteen < 10 * one
    assert discreet_bytes(Picture(photo, np.zeros(photo.shape[:2], np.uint8))) == 0
