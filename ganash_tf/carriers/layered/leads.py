"""The two short records that a reader can find without a key. See docs/format-layered.md.

The *lead* has the salt and the header. One changed sample can garble it, and the image would then look like
one under another password. So the *witness*, in other samples, has a salt of its own and the lead's check.
"""

import hmac
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ganash_tf.coding import mending
from ganash_tf.envelope import frame
from ganash_tf.envelope.keys import Keys, masked
from pipelines.errors import needs_upgrade

KeysFor = Callable[[bytes], Keys]  # From a salt.

SALT_BYTES = 12
WITNESS_SALT_BYTES = 8
_TAG_BYTES = _CHECK_BYTES = 4


@dataclass(frozen=True)
class Header:
    packing: int
    length: int  # Of the payload.
    sizes: tuple[int, ...]  # Bytes in each layer of the longest blocks.
    check: int = 0  # Of the body, and so not among the fields that its encryption covers.

    def pack(self) -> bytes:
        return _fields(len(self.sizes)).pack(self.packing, self.length, *self.sizes)

    @property
    def body_size(self) -> int:
        return self.length + frame.BODY_TAG_BYTES


def lengths(depth: int) -> tuple[int, int]:
    """The bytes of the lead and of the witness."""
    return SALT_BYTES + _fields(depth).size + _CHECK_BYTES + _TAG_BYTES, WITNESS_SALT_BYTES + _CHECK_BYTES


def overhead(depth: int) -> int:
    """The bytes that a message takes besides its payload."""
    return sum(lengths(depth)) + frame.BODY_TAG_BYTES


def seal_lead(salt: bytes, header: Header, keys: Keys, label: bytes) -> bytes:
    plain = header.pack() + header.check.to_bytes(_CHECK_BYTES)
    return salt + masked(plain + _tag(label + plain, keys), keys)


def open_lead(lead: bytes, depth: int, keys_for: KeysFor, label: bytes) -> tuple[Header, Keys] | None:
    keys = keys_for(lead[:SALT_BYTES])
    unmasked = masked(lead[SALT_BYTES:], keys)
    plain, tag = unmasked[:-_TAG_BYTES], unmasked[-_TAG_BYTES:]
    if not hmac.compare_digest(tag, _tag(label + plain, keys)):
        return None
    packing, length, *sizes = _fields(depth).unpack_from(plain)
    if packing not in frame.PACKINGS:  # Later layouts will set its high bits.
        raise needs_upgrade()
    return Header(packing, length, tuple(sizes), int.from_bytes(plain[-_CHECK_BYTES:])), keys


def seal_witness(salt: bytes, lead: bytes, keys_for: KeysFor) -> bytes:
    return salt + masked(_check(lead).to_bytes(_CHECK_BYTES), keys_for(salt))


def mended_leads(lead: bytes, witness: bytes, length: int, keys_for: KeysFor) -> Iterator[bytes]:
    """Each lead that one changed sample could have turned into this one. A wrong password rarely gives any."""
    salt, stored = witness[:WITNESS_SALT_BYTES], witness[WITNESS_SALT_BYTES:]
    surplus = int.from_bytes(masked(stored, keys_for(salt))) ^ _check(lead)
    for damage in mending.suspects(surplus, length, [len(lead)]):
        yield (np.frombuffer(lead, np.uint8) ^ damage).tobytes()


def _check(lead: bytes) -> int:
    return mending.check(np.frombuffer(lead, np.uint8)[None])


def _fields(depth: int) -> struct.Struct:
    return struct.Struct(f">BI{depth}H")


def _tag(content: bytes, keys: Keys) -> bytes:
    return hmac.digest(keys.header_tag, content, "sha256")[:_TAG_BYTES]
