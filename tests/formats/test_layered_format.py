"""Stored images of the layered layout keep opening, and docs/format-layered.md is enough to read them."""

import hashlib
import hmac
import itertools
import json
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from reference import logits, open_stego, order, reference_keys, shake

import ganash_tf
from ganash_tf.coding import polar

FOLDER = Path(__file__).parents[1] / "vectors" / "layered"
PAGE = Path(__file__).parents[2] / "docs" / "format-layered.md"


def syndrome_indices(length):
    """The used indices, rising and in the syndrome's order."""
    bits, ranks = (length - 1).bit_length(), {}
    for index in range(2**bits):
        z, backwards = 2**25, 0
        for bit in range(bits):
            step = 2 ** (bits - 1 - bit)
            if index >> bit & 1:
                z, backwards = math.isqrt(z << 26), backwards + step
            elif backwards + step < length:
                z = 2**26 - math.isqrt(2**26 - z << 26)
        if backwards < length:
            ranks[index] = z
    return np.array(list(ranks)), sorted(ranks, key=ranks.get)


def check_of(content):
    numbers = np.frombuffer(shake(b"stego ganash check", 32 * len(content)), ">u4")
    return int(np.bitwise_xor.reduce(numbers[np.unpackbits(np.frombuffer(content, np.uint8)) > 0]))


def reference_decode(path, password):
    pixels, usable = open_stego(path)
    bits = (logits(pixels.reshape(usable.size, -1)) > 0).reshape(*usable.shape, -1)[..., ::-1]
    depth, indices = bits.shape[2], {}
    waiting, stages = [25 + 2 * depth, 12], []
    for number, (top, left) in enumerate([(0, 0), (1, 1), (0, 1), (1, 0)]):
        mask = usable[top::2, left::2]
        if (size := int(mask.sum())) >= 8:
            blocks = math.ceil(size / 65536)
            length = 8 * (size // blocks // 8)
            record = waiting.pop(0) if waiting and length // 8 >= waiting[0] else 0
            public = order(b"stego ganash lead" + bytes([number]), mask)
            first = list(itertools.islice(public, length if record else 0))
            stages.append((number, mask, bits[top::2, left::2].reshape(-1, depth), blocks, length, record, first))
            indices[length] = indices.get(length) or syndrome_indices(length)

    def syndrome(word, size):
        used, ranked = indices[len(word)]
        ones = used[word]
        return np.packbits([np.count_nonzero(ones & index == index) % 2 for index in ranked[: 8 * size]]).tobytes()

    lead, witness = (syndrome(symbols[first, 0], record) for _, _, symbols, _, _, record, first in stages if record)
    assert int.from_bytes(witness[8:]) ^ int.from_bytes(reference_keys(witness[:8], password)[1][:4]) == check_of(lead)
    placement, header_mask, header_key, body_key = reference_keys(lead[:12], password)
    header = bytes(a ^ b for a, b in zip(lead[12:], header_mask, strict=False))
    assert header[-4:] == hmac.digest(header_key, b"pixels" + header[:-4], "sha256")[:4]
    packing, size, *sizes, check = struct.unpack(f">BI{depth}HI", header[:-4])

    def body(rounds):
        found, checks, longest = b"", 0, max(stage[4] for stage in stages)
        for number, mask, symbols, blocks, length, record, first in stages:
            taken = set(first)
            keyed = (place for place in order(placement + bytes([number]), mask) if place not in taken)
            for block in range(min(blocks, rounds)):
                skipped = record if block == 0 else 0
                places = first if skipped else list(itertools.islice(keyed, length))
                counts = [math.ceil(count * length / longest) for count in sizes]
                counts[0] = max(counts[0], skipped)
                part = b"".join(syndrome(symbols[places, layer], counts[layer]) for layer in range(depth))[skipped:]
                found, checks = found + part, checks ^ check_of(bytes(skipped) + part)
        return found, checks

    sealed, checks = next(found for found in map(body, range(1, 4)) if len(found[0]) >= size + 16)
    assert checks == check
    payload = ChaCha20Poly1305(body_key).decrypt(bytes(12), sealed[: size + 16], header[:-8])
    return zlib.decompress(payload, -15) if packing & 1 else payload


@pytest.mark.parametrize("vector", json.loads((FOLDER / "vectors.json").read_text()), ids=lambda found: found["file"])
def test_stored_layered_messages_decode(vector):
    path, password = FOLDER / vector["file"], vector["password"]
    message = ganash_tf.decode(path, password=password)
    assert hashlib.sha256(message).hexdigest() == vector["sha256"]
    assert reference_decode(path, password) == message


def test_the_pages_syndromes_are_the_packages():
    rows = re.findall(r"^\| (\d+) \| ([\d ]+) \| `([01]+)` \| `([01]+)` \|$", PAGE.read_text(), re.MULTILINE)
    assert len(rows) == 3
    for length, ranked, block, expected in rows:
        assert syndrome_indices(int(length))[1] == list(map(int, ranked.split()))
        assert "".join(map(str, polar.syndromes(np.uint8([list(map(int, block))]), int(length))[0])) == expected
