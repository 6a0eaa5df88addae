"""Payloads in the low bits: in the usual orders, from other tools, and from this one."""

import base64
import gzip
import io
import zipfile
import zlib
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import hard_covers, random_bytes
from PIL import Image

import ganash_tf
from glsnet_tf.analysis.certain import low_planes, own, payloads
from glsnet_tf.analysis.evidence import Region, Suspect

TEXT = b"Meet at the old bridge at noon."
TOOLS = Path(__file__).parents[3] / "vectors" / "tools"
VIEWS = {
    "row by row": lambda pixels: pixels,
    "column by column": lambda pixels: pixels.swapaxes(0, 1),
    "from the bottom row up": lambda pixels: pixels[::-1],
    "from the last pixel back": lambda pixels: pixels[::-1, ::-1],
}


def hidden(cover, payload, channels=(0, 1, 2), planes=(0,), scan="row by row", bitorder="big"):
    stego = np.atleast_3d(cover).copy()
    view = VIEWS[scan](stego)
    bits = np.unpackbits(view[..., list(channels), None], axis=-1, bitorder="little")
    chosen = bits[..., list(planes)].ravel()
    chosen[: 8 * len(payload)] = np.unpackbits(np.frombuffer(payload, np.uint8), bitorder=bitorder)
    bits[..., list(planes)] = chosen.reshape(*bits.shape[:3], -1)
    view[..., list(channels)] = np.packbits(bits, axis=-1, bitorder="little")[..., 0]
    return stego


def found(source):
    return low_planes.check(Suspect(source)).findings


@pytest.mark.parametrize("scan", VIEWS)
@pytest.mark.parametrize("channels", [(0, 1, 2), (2, 1, 0), (1,), (3,), (0, 1, 2, 3), (3, 2, 1, 0)])
def test_text_in_every_order(small, scan, channels):
    cover = np.dstack([small, np.full(small.shape[:2], 255, np.uint8)])
    for planes in [(0,), (1,), (1, 0), (0, 1), (2, 1, 0), (3, 2, 1, 0), (0, 1, 2, 3)]:
        for bitorder in ("big", "little"):
            (finding,) = found(hidden(cover, TEXT + b"\0", channels, planes, scan, bitorder))
            assert finding.content == TEXT
            assert scan in finding.place


@pytest.mark.parametrize(
    "text",
    [
        b"hello world",
        b"flag{l0w_b1ts_4re_n0t_s4fe}",
        b"secret " * 900,
        b"TOP SECRET: THE PLANS",
        base64.b64encode(random_bytes(30)),
        random_bytes(16).hex().encode(),
        "Встретимся в полдень".encode(),
        "正午に古い橋で会いましょう".encode(),
    ],
    ids=range(8),
)
def test_kinds_of_text_with_and_without_a_length(small, text):
    cover = np.tile(small[..., 0], (3, 3))
    for payload in (text + b"\0", len(text).to_bytes(4) + text + b"abc", len(text).to_bytes(4, "little") + text):
        assert [(finding.content, finding.size) for finding in found(hidden(cover, payload, [0]))] == [
            (text, len(text))
        ]


def test_files_are_cut_at_their_end(small):
    pictures = [io.BytesIO(), io.BytesIO()]
    for file, kind in zip(pictures, ("PNG", "JPEG"), strict=True):
        Image.fromarray(small[:16, :16]).save(file, kind)
    for payload in (gzip.compress(TEXT), zlib.compress(TEXT), *(file.getvalue() for file in pictures)):
        for prefix in (b"", len(payload).to_bytes(4)):
            (finding,) = found(hidden(small, prefix + payload))
            assert (finding.content, finding.size) == (payload, len(payload))
    assert finding.region == Region(0, 0, 128, -(-8 * (4 + len(payload)) // (3 * 128)))


def test_two_payloads_in_different_channels(small):
    stego = hidden(hidden(small, TEXT + b"\0", [0]), b"And bring the letters with you.\0", [2])
    assert {finding.content for finding in found(stego)} == {TEXT, b"And bring the letters with you."}


def test_clean_pictures_of_any_kind_and_size(photo):
    random = np.random.default_rng(0)
    crops = [photo[top:, left:] for top, left in random.integers(380, size=(150, 2))]
    ramps = [(np.indices((64, 64)).sum(axis=0) * slope).astype(np.uint8) for slope in np.linspace(0.1, 8, 60)]
    tiny = [photo[:height, :width] for height in (1, 2, 5) for width in (1, 3)]
    assert [found(pixels) for pixels in [*crops, *ramps, *tiny, *hard_covers().values()] if found(pixels)] == []


def test_no_signature_matches_random_or_empty_bytes():
    for kind in payloads.FILE_TYPES:
        assert kind.begins(kind.start) == (not kind.rest)
    assert not any(payloads.file_type(random_bytes(64, seed)) for seed in range(200))


@pytest.mark.parametrize("name", ["stegano", "stegano-primes", "stegano-red"])
def test_output_of_stegano(name):
    assert [(finding.test, finding.content) for finding in found(TOOLS / f"{name}.png")] == [("stegano", TEXT)]


def test_output_of_openstego():
    (finding,) = found(TOOLS / "openstego.png")
    assert (finding.test, gzip.decompress(finding.content)) == ("openstego", TEXT)
    assert '"letter.txt"' in finding.text
    for name in ("openstego-two-planes.png", "openstego-in-order.png"):
        assert [finding.content for finding in found(TOOLS / name)] == [random_bytes(330)]


def test_our_own_messages_and_pictures(small):
    (message,) = own.check(Suspect(ganash_tf.encode(small, TEXT))).findings
    assert (message.test, message.content) == ("stego-message", TEXT)
    assert own.check(Suspect(ganash_tf.encode(small, TEXT, password="swordfish"))).findings == ()
    result = ganash_tf.hide(small, small[::-1])
    (picture,) = own.check(Suspect(result.stego)).findings
    assert np.array_equal(Image.open(io.BytesIO(picture.content())), result.revealed)


@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.png", {"model": "paper"}), ("a.png", {"robust": True})], ids=str
)
def test_messages_in_our_other_carriers(photo, name, options):
    ganash_tf.encode(photo[:256, :256], b"At nine", name, **options)
    if options.get("robust"):
        Image.open(name).resize((224, 224)).save(name := "sent.jpg", quality=85)
    assert [(finding.test, finding.content) for finding in own.check(Suspect(name)).findings] == [
        ("stego-message", b"At nine")
    ]


def test_our_own_are_found_without_opening_the_file_again(photo, small):
    """A pipe can be read only once."""
    ganash_tf.encode(photo[:256, :256], TEXT, "a.jpg")
    ganash_tf.hide(small, small[::-1], "a.png")
    suspects = [Suspect("a.jpg"), Suspect("a.png")]
    for suspect in suspects:
        Path(suspect.name).unlink()
    (message,), (picture,) = (own.check(suspect).findings for suspect in suspects)
    assert (message.content, payloads.file_type(picture.content())) == (TEXT, payloads.PNG)


def test_a_password_does_not_hide_that_the_paper_model_was_used(small):
    (finding,) = own.check(Suspect(ganash_tf.encode(small, b"At nine", model="paper", password="swordfish"))).findings
    assert ("has a password" in finding.text, finding.content) == (True, None)


def test_our_own_files_are_named_and_saved(small):
    (one,) = own.check(Suspect(ganash_tf.encode(small, files={"letter.txt": TEXT}))).findings
    assert (one.content, one.size) == (TEXT, len(TEXT))
    assert 'named "letter.txt"' in one.text
    (several,) = own.check(Suspect(ganash_tf.encode(small, files={"a/é.txt": TEXT, "..\\b\x1b": b"x"}))).findings
    assert '2 files ("a/é.txt", "..\\b_")' in several.text
    with zipfile.ZipFile(io.BytesIO(several.content())) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"1-a_é.txt": TEXT, "2-.._b_": b"x"}


def test_a_damaged_message_of_ours_is_still_named(small, monkeypatch):
    stego = ganash_tf.encode(small, TEXT)
    monkeypatch.setattr("ganash_tf.envelope.frame.decrypt", Mock(return_value=None))
    (finding,) = own.check(Suspect(stego)).findings
    assert "damaged" in finding.text
