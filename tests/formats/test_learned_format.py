"""The stored image keeps opening, and docs/format-learned.md is enough to read it."""

import hashlib
import hmac
import struct

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from PIL import Image
from reference import FOLDER

import ganash_tf
from ganash_tf.coding import correction
from ganash_tf.envelope import keys
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.data.keyed_order import KeyedOrder

VECTOR, TEXT, PASSWORD = FOLDER / "learned.png", b"The quick brown fox", "correct horse"
LABEL = b"stego ganash learned"


def logits(pixels):
    arrays = np.load(SHIPPED_FOLDER / "paper" / "weights.npz")

    def convolve(features, layer, before=None):
        kernel = arrays[f"decoder/{layer}/kernel"]
        kernel = kernel if before is None else (before @ kernel.reshape(27, -1)).reshape(kernel.shape)
        windows = np.lib.stride_tricks.sliding_window_view(features, (3, 3), axis=(0, 1))
        return np.einsum("yxcij,ijco->yxo", windows, kernel) + arrays[f"decoder/{layer}/bias"]

    samples = list(np.ndindex(3, 3, 3))
    covariance = [[0.95 ** np.hypot(y - v, x - u) * 0.96 ** (c != k) for v, u, k in samples] for y, x, c in samples]
    variances, axes = np.linalg.eigh(67**2 * np.array(covariance) + 4 * np.eye(27))
    features = convolve(
        np.pad(pixels, ((4, 4), (4, 4), (0, 0)), "edge") - 127.5, "conv1", axes / variances**0.5 @ axes.T
    )
    for layer in ("conv2", "conv3", "output"):
        features = np.maximum(features, 0.01 * features) - arrays[f"decoder/{layer}/mean"]
        features = convolve(features / np.sqrt(arrays[f"decoder/{layer}/variance"] + 0.001), layer)
    return 2 * features


def odds_of_zero(found, key, usable):
    places = KeyedOrder(len(found), found[0].size, key, usable).take(usable.sum())
    mask = np.unpackbits(np.frombuffer(hashlib.shake_256(key + b"mask").digest(found.size), np.uint8))[: len(places)]
    return np.where(mask, found.flat[places], -found.flat[places]).astype(np.float32)


def test_the_vector_decodes():
    assert ganash_tf.decode(VECTOR, password=PASSWORD) == TEXT


def test_the_page_is_enough_to_read_it():
    pixels = np.asarray(Image.open(VECTOR))
    lead = odds_of_zero(logits(pixels[:27, :27])[:23, :23], LABEL, np.ones((23, 23, 4), bool))
    assert (lead[:128] <= 0).sum() <= 42
    header = np.packbits(correction.decode(lead[128:], 33 * 8, 8)).tobytes()
    salt, tag, packing, rows, columns, length, check = struct.unpack(">16s4sBHHI4s", header)
    derived = keys.derive(salt, PASSWORD.encode())
    assert check == hashlib.sha256(LABEL + header[:-4]).digest()[:4]
    assert (tag, packing) == (hmac.digest(derived.header_tag, LABEL, "sha256")[:4], 0)
    usable = np.ones((rows, columns, 4), bool)
    usable[:23, :23] = False
    body = correction.decode(odds_of_zero(logits(pixels[:rows, :columns]), derived.placement, usable), 8 * length, 8)
    assert ChaCha20Poly1305(derived.body).decrypt(bytes(12), np.packbits(body).tobytes(), header) == TEXT
