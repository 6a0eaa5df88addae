"""The parts of the message format, each by itself."""

import contextlib
import os
import zlib

import numpy as np
import pytest
import reedsolo
from conftest import random_bytes
from fuzzing import headers
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.robustness import outcomes
from ganash_tf import StegoError, decode
from ganash_tf.carriers.pixels import grouped
from ganash_tf.coding import symbols
from ganash_tf.envelope import frame, keys, parity
from ganash_tf.gan.model import MODELS
from pipelines.data.keyed_order import PixelOrder
from pipelines.io.images import Picture

KEYS = keys.derive(bytes(16), None)


@given(st.integers(0, 1200))
def test_fast_parity_is_reedsolos(size):
    content = random_bytes(size, size)
    blocks = [content[start : start + 251] for start in range(0, size, 251)]
    assert parity.protect(content) == content + b"".join(reedsolo.RSCodec(4).encode(block)[-4:] for block in blocks)
    assert parity.room_in(parity.protected_size(size)) == size


@given(st.integers(1, 1200), st.data())
def test_two_wrong_bytes_are_mended(size, data):
    content = random_bytes(size)
    damaged = bytearray(parity.protect(content))
    for _ in range(2):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    assert parity.mend(bytes(damaged)) == content


@given(st.binary(max_size=50), st.integers(1, 5))
def test_symbols_are_the_bits_in_order(content, depth):
    found = symbols.from_bytes(content, depth)
    bits = "".join(f"{byte:08b}" for byte in content)
    assert "".join(f"{symbol:0{depth}b}" for symbol in found) == bits + "0" * (-len(bits) % depth)
    assert symbols.to_bytes(found, depth) == content


@given(st.integers(1, 70), st.integers(1, 70), st.binary(max_size=8), st.floats(0, 1))
def test_placement_is_a_permutation_however_it_is_asked_for(height, width, key, share):
    picture, count = Picture(np.zeros((height, width, 1), np.uint8)), height * width
    whole = PixelOrder(picture, key).take(count)
    assert sorted(whole) == list(range(count))
    order, first = PixelOrder(picture, key), int(count * share)
    assert np.array_equal(np.concatenate([order.take(first), order.take(count - first)]), whole)


def test_placement_spreads_evenly():
    picture = Picture(np.zeros((400, 600, 1), np.uint8))
    rows, columns = np.divmod(PixelOrder(picture, b"key").take(9600), 600)
    counts = np.histogram2d(rows, columns, bins=(8, 12), range=((0, 400), (0, 600)))[0]
    assert ((counts - 100) ** 2 / 100).sum() < 140  # χ² with 95 degrees of freedom.


@given(st.binary(min_size=frame.HEADER_BYTES, max_size=frame.HEADER_BYTES))
def test_noise_is_no_header(noise):
    assert frame.open_header(noise, KEYS) is None


@pytest.mark.parametrize("field", [1, 2, 4, 5])
def test_unknown_header_fields_ask_for_an_upgrade(field):
    fields = bytearray(frame.Header(1, 1, frame.STORED, 5).pack())
    fields[field] = 99
    with pytest.raises(StegoError, match="Upgrade"):
        frame.open_header(frame.seal_header(bytes(fields), KEYS), KEYS)


def test_unknown_model_asks_for_an_upgrade(small, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MODELS.select().models[0], "id", 77)
        stego = grouped.embed(MODELS.select().models[0], Picture(small), frame.STORED, b"x", None, bytes(16)).pixels
    with pytest.raises(StegoError, match="Upgrade"):
        decode(stego)


def test_length_beyond_the_image_is_damage(small, monkeypatch):
    honest = frame.Header
    with monkeypatch.context() as patch:
        patch.setattr(frame, "Header", lambda *fields: honest(*fields[:3], 2**32 - 1))
        layout = grouped._Layout(MODELS.select().models[0], Picture(small))
        stego = grouped._write(layout, bytes(16), KEYS, frame.STORED, b"x")
    with pytest.raises(StegoError, match="damaged"):
        decode(stego)


def test_body_is_bound_to_its_header():
    sealed = frame.seal_body(b"abc", frame.Header(1, 1, frame.STORED, 3), KEYS)
    assert frame.open_body(sealed, frame.Header(1, 1, frame.STORED, 3), KEYS) == b"abc"
    with pytest.raises(StegoError, match="damaged"):
        frame.open_body(sealed, frame.Header(1, 1, frame.DEFLATED, 3), KEYS)


def test_compression_is_used_only_when_it_helps():
    assert frame.compress(frame.Message(b"a" * 100), 1000)[0] == frame.DEFLATED
    noise = os.urandom(100)
    assert frame.compress(frame.Message(noise), 1000) == (frame.STORED, noise)


@given(st.binary(max_size=40) | st.just(bytes(99)), st.booleans())
def test_the_packing_says_whether_files_are_bundled(content, bundled):
    message = frame.Message(content, bundled)
    assert frame.decompress(*frame.compress(message, 1000)) == message


def test_a_long_message_is_compressed_if_it_must_be_or_if_a_sample_shrinks():
    noise = random_bytes(2**20)
    assert frame.compress(frame.Message(noise), 2**21) == (frame.STORED, noise)
    assert frame.compress(frame.Message(noise + bytes(2**17)), 2**21)[0] == frame.DEFLATED
    unsampled = noise[:5000] + bytes(50_000) + noise[55_000:]
    assert len(frame.compress(frame.Message(unsampled), 2**20 - 1)[1]) < 2**20


def test_decompression_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(frame, "MAX_MESSAGE_BYTES", 1000)
    assert frame.decompress(frame.DEFLATED, zlib.compress(bytes(1000), wbits=-15)).content == bytes(1000)
    with pytest.raises(StegoError, match="limit"):
        frame.decompress(frame.DEFLATED, zlib.compress(bytes(1001), wbits=-15))


@pytest.mark.parametrize("payload", [b"", b"\xff\xff", zlib.compress(b"abc" * 9, wbits=-15)[:-1]])
def test_broken_deflate_is_damage(payload):
    with pytest.raises(StegoError, match="damaged"):
        frame.decompress(frame.DEFLATED, payload)


@given(
    st.sampled_from([b"\2\0\0\1\4\0", b"\2\0\0\1\4\1", b"\2\0\0\xff\4\0", b"\0\0\0\2\4\1"]) | st.binary(max_size=6),
    st.binary(min_size=8, max_size=8),
    st.binary(max_size=300),
)
def test_any_sealed_frame_gives_its_payload_or_an_error(fields, length_and_damage, payload):
    with contextlib.suppress(StegoError):
        headers.grouped(fields + length_and_damage + payload)


def test_the_fuzz_target_reaches_the_body():
    assert headers.grouped(*headers.SEEDS["grouped"]()) == b"deep"


def test_random_round_trips_and_damage_never_give_wrong_bytes():
    found = outcomes(200)
    assert found["Round trips"] == {"exact": 200}
    assert found["Clean images"] == {"refused": 60}
    assert found["Damaged samples"].keys() == found["Damaged files"].keys() == {"exact", "refused"}
