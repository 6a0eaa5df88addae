"""What the separate readers share, written from docs/format.md and docs/format-grouped.md."""

import hashlib
import json
import math
import struct
import unicodedata
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from PIL import Image

from ganash_tf.shipped import SHIPPED_FOLDER

FOLDER = Path(__file__).parents[1] / "vectors"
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
