"""Stored pictures keep opening, and docs/format-pictures.md is enough to read their labels."""

import hmac
import itertools
import math
import struct

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from PIL import Image
from reference import FOLDER, VECTORS, open_stego, order, shake

import ganash_tf
from ganash_tf.baluja.model import MODELS


@pytest.mark.parametrize("vector", VECTORS["pictures"], ids=lambda vector: vector["file"])
def test_stored_pictures_are_revealed(vector, caplog):
    expected = np.asarray(Image.open(FOLDER / vector["revealed"])).astype(int)
    assert np.abs(ganash_tf.reveal(FOLDER / vector["file"]) - expected).max() <= 1
    assert not caplog.text

    pixels, usable = open_stego(FOLDER / vector["file"])
    positions = list(itertools.islice(order(b"stego baluja label", usable[3::4, 3::4]), 168))
    label = np.packbits(pixels[3::4, 3::4, -1].ravel()[positions] & 1).tobytes()
    assert label[17:] == shake(b"stego baluja label" + label[:17], 4)
    assert list(struct.unpack(">IB2I", label[:13])) == vector["model_flags_height_width"]


def test_the_picture_with_a_password(caplog):
    path = FOLDER / "files" / "picture-password.png"
    expected = np.asarray(Image.open(path.with_name("picture-password-revealed.png"))).astype(int)
    assert np.abs(ganash_tf.reveal(path, password="cafe\u0301") - expected).max() <= 1
    assert not caplog.text

    pixels, usable = open_stego(path)
    rows, columns = np.divmod(list(itertools.islice(order(b"stego baluja label", usable[3::4, 3::4]), 296)), 18)
    stored = np.packbits(pixels[4 * rows + 3, 4 * columns + 3, -1] & 1).tobytes()
    root = Argon2id(salt=stored[21:], length=32, iterations=3, lanes=4, memory_cost=65536).derive("café".encode())
    _, mask, header_key, body_key = struct.unpack("32s" * 4, shake(b"stego ganash keys secret" + root, 128))
    label = bytes(a ^ b for a, b in zip(stored[:21], mask, strict=False))
    assert label[17:] == hmac.digest(header_key, b"stego baluja label" + label[:17], "sha256")[:4]
    assert struct.unpack(">IB2I", label[:13]) == (1, 0, 40, 48)
    blank = pixels.copy()
    blank[4 * rows[:168] + 3, 4 * columns[:168] + 3, -1] &= 0xFE
    assert label[13:17] == hmac.digest(header_key, blank.tobytes(), "sha256")[:4]

    cipher = Cipher(algorithms.ChaCha20(shake(b"stego baluja dither" + body_key, 32), bytes(16)), None)
    dither = np.frombuffer(cipher.encryptor().update(bytes(pixels.size)), np.uint8).reshape(pixels.shape) % 8
    revealed = MODELS.select().models[0].reveal(pixels, dither)[:40, :48]
    assert np.abs(revealed - expected).max() <= 1


def test_the_picture_among_transparent_pixels():
    path = FOLDER / "files" / "picture-transparent.png"
    expected = np.asarray(Image.open(path.with_name("picture-transparent-revealed.png"))).astype(int)
    assert np.abs(ganash_tf.reveal(path) - expected).max() <= 1

    pixels, usable = open_stego(path)
    columns = math.isqrt(usable.sum() * usable.shape[1] // usable.shape[0])
    packed = pixels[usable][: usable.sum() // columns * columns].reshape(-1, columns, 3)
    assert np.abs(ganash_tf.reveal(packed) - expected).max() <= 1
