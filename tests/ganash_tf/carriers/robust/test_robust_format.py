"""The vectors open with the package, and with a separate reader that follows docs/format-robust.md."""

import hashlib
import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from PIL import Image
from scipy.fft import dctn

import ganash_tf
from ganash_tf.carriers.robust.layout import Key

FOLDER = Path(__file__).parents[3] / "vectors" / "robust"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
SIZES = [48]
while SIZES[-1] < 8192:
    SIZES.append(SIZES[-1] * 17 // 16)


def shake(seed, count):
    return np.frombuffer(hashlib.shake_256(seed).digest(count), np.uint8)


def keys_for(password):
    root = b"public" + b"stego robust key"
    if password:
        argon = Argon2id(salt=b"stego robust key", length=32, iterations=3, lanes=4, memory_cost=65536)
        root = b"secret" + argon.derive(password.encode())
    stream = shake(b"stego ganash keys " + root, 128).tobytes()
    return stream[:32], stream[64:]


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


def corrected(evidence, count):
    length = len(evidence)
    whole = 2 ** math.ceil(math.log2(min(length, 6 * count)))
    rate, numbers = count / min(length, whole), np.ones(whole)
    numbers[-min(length, whole) :] = max(1 - 1.375 * rate, 0.75 * (1 - rate))
    free = np.isin(np.arange(whole), np.argsort(-split(numbers), kind="stable")[-count:])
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
