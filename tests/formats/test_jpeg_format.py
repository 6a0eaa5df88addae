"""Stored JPEG stegos keep opening, and docs/format-jpeg.md is enough to find their samples."""

import hashlib
import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from reference import order

import ganash_tf
from ganash_tf.carriers.layered import codec
from ganash_tf.envelope.keys import password_bytes
from pipelines.io import jpeg

FOLDER = Path(__file__).parents[1] / "vectors" / "jpeg"
MODES = [(u, v) for u in range(7) for v in range(7 - u)]


def reference_medium(path):
    image, stages = jpeg.read(path), ([], [])
    for row, column in np.ndindex(image.height // 8, image.width // 8):
        values = (image.luma.coefficients[8 * row + u, 8 * column + v] for u, v in MODES)
        stages[(row + column) % 2].extend((0, 1, 3, 2)[value % 4] for value in values)

    def sample_order(stage, key, taken=None):
        skipped = set() if taken is None else set(taken.tolist())
        members = order(key, np.ones((len(stages[stage]) // 28, 1), bool))
        every = (28 * member + (member + turn) % 28 for member in members for turn in range(28))
        positions = (position for position in every if position not in skipped)
        return SimpleNamespace(take=lambda count: np.array(list(itertools.islice(positions, count))))

    def read(stage, positions):
        return np.array(stages[stage], np.uint8)[positions]

    return SimpleNamespace(label=b"jpeg", depth=2, sizes=list(map(len, stages)), order=sample_order, read=read)


@pytest.mark.parametrize("vector", json.loads((FOLDER / "vectors.json").read_text()), ids=lambda found: found["file"])
def test_stored_jpeg_messages_decode(vector):
    path, password = FOLDER / vector["file"], vector["password"]
    message = ganash_tf.decode(path, password=password)
    assert hashlib.sha256(message).hexdigest() == vector["sha256"]
    assert codec.extract(reference_medium(path), password_bytes(password)).content == message
