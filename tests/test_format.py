"""Stored images keep opening, and docs/format.md is enough to read them."""

import hashlib
import hmac
import itertools
import json
import math
import shutil
import struct
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
import reedsolo
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from PIL import Image

import ganash_tf
import glsnet_tf
from ganash_tf.gan.model import MODELS
from ganash_tf.shipped import SHIPPED_FOLDER

FOLDER = Path(__file__).parent / "vectors"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
PROFILES = {3: ("colour", 1, 4, (1, 2, 6)), 1: ("grey", 2, 2, (1,))}


def shake(content, size):
    return hashlib.shake_256(content).digest(size)


def order(key, usable):
    height, width = usable.shape
    side = math.ceil(math.sqrt(height * width))
    words = struct.unpack(f">{8 * side}I", shake(key + struct.pack(">2I", height, width), 32 * side))
    for cell in range(side**2):
        a, b = divmod(cell, side)
        for table in range(8):
            a, b = b, (a + words[table * side + b]) % side
        if a * side + b < height * width and usable.flat[a * side + b]:
            yield a * side + b


def logits(pixels):
    folder, _, depth, mix = PROFILES[pixels.shape[-1]]
    arrays = np.load(SHIPPED_FOLDER / folder / "weights.npz")
    angles = 2 * np.pi * (pixels.astype(float) @ mix)[:, None] * 2.0 ** np.arange(depth) / 2**depth
    found = np.hstack([np.cos(angles), np.sin(angles)])
    for layer in ("conv1", "conv2", "conv3", "output"):
        found = found @ arrays[f"decoder/{layer}/kernel"][0, 0] + arrays[f"decoder/{layer}/bias"]
        found = found if layer == "output" else np.maximum(found, 0.1 * found)
    return found


def open_stego(path):
    image = Image.open(path)
    pixels = np.atleast_3d(image.convert(image.mode.removesuffix("A")))
    return pixels, np.asarray(image.convert("RGBA"))[..., 3] > 0


def reference_keys(salt, password):
    root = b"public" + salt
    if password:
        kdf = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=65536)
        root = b"secret" + kdf.derive(unicodedata.normalize("NFC", password).encode())
    return struct.unpack("32s" * 4, shake(b"stego ganash keys " + root, 128))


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


@pytest.mark.parametrize("name", VECTORS["frozen"])
def test_the_readers_weights_are_frozen(name):
    arrays = np.load(SHIPPED_FOLDER / name / "weights.npz")
    content = b"".join(arrays[key].tobytes() for key in sorted(arrays) if key.startswith(("decoder/", "reveal/")))
    assert hashlib.sha256(content).hexdigest() == VECTORS["frozen"][name]


@pytest.mark.parametrize("model", MODELS.select().models, ids=["colour", "grey"])
def test_exported_decoder_is_its_plain_arrays_with_a_wide_margin(model):
    pixels = np.random.default_rng(0).integers(256, size=(5000, model.channels), dtype=np.uint8)
    expected = logits(pixels)
    assert np.abs(expected).min() > 3
    assert np.array_equal(model.read_pixels(pixels), (expected > 0) @ 2 ** np.arange(model.depth)[::-1])


def test_stored_runs_give_what_they_gave():
    stored = FOLDER / "runs"
    assert ganash_tf.decode(stored / "ganash.png", model=stored / "ganash") == b"Made with a run."
    expected = np.asarray(Image.open(stored / "baluja-revealed.png")).astype(int)
    assert np.abs(ganash_tf.reveal(stored / "baluja.png", model=stored / "baluja") - expected).max() <= 1
    for name, score in VECTORS["scores"].items():
        assert glsnet_tf.detect(FOLDER / name, model=stored / "glsnet")[0].score == pytest.approx(score, abs=0.005)


def test_a_stored_run_resumes(photos):
    before = np.load(shutil.copytree(FOLDER / "runs" / "baluja", "run") + "/weights.npz")["reveal/linear/kernel"]
    run = ganash_tf.train_baluja(photos, "run", options=ganash_tf.TrainingOptions(steps=41, resume=True))
    after = run.load_arrays("weights.npz")["reveal/linear/kernel"]
    assert run.config["result"]["steps"] == 41
    assert 0 < np.abs(after - before).max() < 0.001


def test_a_draft_run_without_checksums_still_opens():
    config = Path(shutil.copytree(FOLDER / "runs" / "ganash", "run"), "config.json")
    draft = json.loads(config.read_text()) | {"version": 0}
    del draft["sha256"]
    config.write_text(json.dumps(draft))
    assert ganash_tf.decode(FOLDER / "runs" / "ganash.png", model="run") == b"Made with a run."
