"""Stored images of the grouped layout keep opening, and docs/format-grouped.md is enough to read them."""

import hashlib
import hmac
import itertools
import math
import struct
import zlib

import numpy as np
import pytest
import reedsolo
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from reference import FOLDER, PROFILES, VECTORS, logits, open_stego, order, reference_keys

import ganash_tf
from ganash_tf.gan.model import MODELS


def reference_decode(path, password):
    pixels, usable = open_stego(path)
    _, model_id, depth, _ = PROFILES[pixels.shape[2]]
    values = (logits(pixels.reshape(usable.size, -1)) > 0) @ 2 ** np.arange(depth)[::-1]

    def read(positions, size, group):
        sums = [values[list(itertools.islice(positions, group))].sum() % 2**depth for _ in range(8 * size // depth)]
        return int("".join(f"{symbol:0{depth}b}" for symbol in sums), 2).to_bytes(size, "big")

    def read_protected(positions, size, group):
        content, stored = read(positions, size, group), read(positions, 4 * math.ceil(size / 251), group)
        blocks = [content[start : start + 251] for start in range(0, size, 251)]
        assert stored == b"".join(reedsolo.RSCodec(4).encode(block)[-4:] for block in blocks)
        return content

    lead = min(max(usable.sum() // 16384, 1), 8)
    salt_positions = list(itertools.islice(order(b"stego ganash salt", usable), 128 // depth * lead))
    salt = read(iter(salt_positions), 16, lead)
    placement, mask, header_key, body_key = reference_keys(salt, password)
    positions = (position for position in order(placement, usable) if position not in salt_positions)

    header = bytes(a ^ b for a, b in zip(read_protected(positions, 16, lead), mask[:16], strict=True))
    assert header[10:] == hmac.digest(header_key, header[:10], "sha256")[:6]
    *fixed, group, parity, compression, length = struct.unpack(">6BI", header[:10])
    assert (fixed, parity) == ([model_id, 0, 0], 4)
    payload = ChaCha20Poly1305(body_key).decrypt(bytes(12), read_protected(positions, length + 16, group), header[:10])
    return zlib.decompress(payload, -15) if compression else payload


@pytest.mark.parametrize("vector", VECTORS["messages"], ids=lambda vector: vector["file"])
def test_stored_messages_decode(vector):
    path, password = FOLDER / vector["file"], vector["password"]
    message = ganash_tf.decode(path, password=password)
    assert hashlib.sha256(message).hexdigest() == vector["sha256"]
    assert reference_decode(path, password) == message


@pytest.mark.parametrize("model", MODELS.select().models, ids=["colour", "grey"])
def test_exported_decoder_is_its_plain_arrays_with_a_wide_margin(model):
    pixels = np.random.default_rng(0).integers(256, size=(5000, model.channels), dtype=np.uint8)
    expected = logits(pixels)
    assert np.abs(expected).min() > 3
    assert np.array_equal(model.read_pixels(pixels), (expected > 0) @ 2 ** np.arange(model.depth)[::-1])
