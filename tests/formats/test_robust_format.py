"""The vectors open with the package, and with a separate reader that follows docs/format-robust.md.

The same goes for the error correction of docs/format-correction.md.
"""

import hashlib
import json
import math
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from PIL import Image
from reference import reference_keys
from scipy.fft import dctn

import ganash_tf
from ganash_tf.carriers.robust.layout import Key
from ganash_tf.coding import correction

FOLDER = Path(__file__).parents[1] / "vectors" / "robust"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
SIZES = [48]
while SIZES[-1] < 8192:
    SIZES.append(SIZES[-1] * 17 // 16)


def shake(seed, count):
    return np.frombuffer(hashlib.shake_256(seed).digest(count), np.uint8)


def keys_for(password):
    placement, _, header_key, body_key = reference_keys(b"stego robust key", password)
    return placement, header_key + body_key


def reduction(n, k):
    f = np.arange(n)
    gains = np.cos(np.pi / 4 * np.clip(1 + 5 * (f / k - 1), 0, 2)) * np.where(f, 2, 1)
    return np.cos(np.pi * np.outer(np.arange(k) + 0.5, f) / k) * gains @ np.cos(np.pi * np.outer(f, f + 0.5) / n) / n


def candidates(luma, placement):
    """For each side and step: the pilots' best score, the size that gives it, and the evidence for the coded bits."""
    shape = round(2 * math.log2(luma.shape[1] / luma.shape[0]))
    for side in (16, 24, 36, 54):
        down, across = round(side * 2 ** (-shape / 4)), round(side * 2 ** (shape / 4))
        small = reduction(luma.shape[0], 4 * down) @ luma @ reduction(luma.shape[1], 4 * across).T
        blocks = dctn(small.reshape(down, 4, across, 4).swapaxes(1, 2), axes=(2, 3), norm="ortho")
        values = blocks.reshape(-1, 16)[:, 1:].ravel()
        count, pilots = len(values), min(len(values) // 8, 1536)
        stream = shake(placement + down.to_bytes(2) + across.to_bytes(2), 5 * count + 192 * len(SIZES))
        order = np.argsort(stream[count : 5 * count].view(">u4"), kind="stable")
        signs = 1 - 2.0 * np.unpackbits(stream[5 * count :]).reshape(len(SIZES), -1)[:, :pilots]
        for step in 2 ** (np.arange(6, 23) / 4):
            evidence = np.cos(2 * np.pi * (values / step - stream[:count] / 256))[order]
            scores = signs @ evidence[:pilots] / math.sqrt(pilots)
            yield scores.max(), SIZES[scores.argmax()], evidence[pilots:]


def split(numbers):
    if len(numbers) == 1:
        return numbers
    a, b = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    return np.concatenate([split(1 - (1 - a) * (1 - b)), split(a * b)])


def cancel(odds, free):
    """The vector u, and its word."""
    if not free.any() or len(odds) == 1:
        return (free & (odds < 0),) * 2
    half = len(odds) // 2
    a, b = odds[:half], odds[half:]
    first, both = cancel(np.logaddexp(0, a + b) - np.logaddexp(a, b), free[:half])
    second, word = cancel(b + np.where(both, -a, a), free[half:])
    return np.concatenate([first, second]), np.concatenate([both ^ word, word])


def free_bits(count, length):
    whole = 2 ** math.ceil(math.log2(min(length, 6 * count)))
    rate, numbers = count / min(length, whole), np.ones(whole)
    numbers[-min(length, whole) :] = max(1 - 1.375 * rate, 0.75 * (1 - rate))
    return np.isin(np.arange(whole), np.argsort(-split(numbers), kind="stable")[-count:])


def word_of(vector):
    if len(vector) == 1:
        return vector
    first, second = map(word_of, np.split(vector, 2))
    return np.concatenate([first ^ second, second])


def corrected(evidence, count):
    free = free_bits(count, length := len(evidence))
    whole = len(free)
    return cancel(np.bincount((np.arange(length) - length) % whole, 1.5 * evidence, whole), free)[0][free]


@pytest.mark.parametrize("name", VECTORS)
def test_the_package_reads(name):
    assert ganash_tf.decode(FOLDER / name, password=VECTORS[name]["password"]).decode() == VECTORS[name]["text"]


@pytest.mark.parametrize("name", [name for name, vector in VECTORS.items() if vector["whole_and_upright"]])
def test_the_specification_reads(name):
    placement, cipher = keys_for(VECTORS[name]["password"])
    luma = np.asarray(Image.open(FOLDER / name).convert("RGB")) @ [0.299, 0.587, 0.114]
    _, size, evidence = max(candidates(luma, placement), key=lambda found: found[0])
    sealed = np.packbits(corrected(evidence, 8 * size)).tobytes()
    plain = AESSIV(cipher).decrypt(sealed[4:], [sealed[:4]]).rstrip(b"\0")
    content = zlib.decompress(plain[:-1], -15) if (plain[-1] - 1) % 2 else plain[:-1]
    assert content.decode() == VECTORS[name]["text"]


def test_the_guide_is_as_specified():
    signs = 1 - 2 * np.unpackbits(shake(keys_for(None)[0] + b"guide", 5832)).astype(int).reshape(216, 216)
    assert np.array_equal(np.sign(Key(None).guide), signs * (np.hypot(*np.indices((216, 216))) >= 80))


def test_the_error_correction_is_as_specified():
    page = (Path(__file__).parents[2] / "docs" / "format-correction.md").read_text()
    rows = re.findall(r"^\| (\d+) \| (\d+) \| `(\w+)` \|$", page, re.MULTILINE)
    assert len(rows) == 4
    for count, length, digest in ((int(count), int(length), digest) for count, length, digest in rows):
        bits, blocks = np.unpackbits(shake(b"vector", count // 8)), math.ceil(length / 2**17)
        coded = correction.encode(bits, length)
        assert hashlib.sha256(np.packbits(coded)).hexdigest().startswith(digest)
        if blocks == 1:
            vector = (free := free_bits(count, length)).astype(np.uint8)
            vector[free] = bits
            assert np.array_equal(word_of(vector)[(np.arange(length) - length) % len(free)], coded)
