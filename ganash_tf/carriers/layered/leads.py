"""The two short records that a reader can find without a key. See docs/format.md.

The *lead* has the salt and the header. One changed sample among its own garbles it, and the image would then look like
one under another password. So the *witness*, in other samples, has a salt and a tag of its own, and proves a damage.
"""

import hmac
import struct
from collections.abc import Callable
from dataclasses import dataclass

from ganash_tf.envelope import frame
from ganash_tf.envelope.keys import Keys, masked
from pipelines.errors import needs_upgrade

KeysFor = Callable[[bytes], Keys]  # From a salt.

SALT_BYTES = 12
WITNESS_SALT_BYTES = 8
_TAG_BYTES = 4


@dataclass(frozen=True)
class Header:
    packing: int
    length: int  # Of the payload.
    sizes: tuple[int, ...]  # Bytes in each layer of the longest blocks.

    def pack(self) -> bytes:
        return _fields(len(self.sizes)).pack(self.packing, self.length, *self.sizes)


def lengths(depth: int) -> tuple[int, int]:
    """The bytes of the lead and of the witness."""
    return SALT_BYTES + _fields(depth).size + _TAG_BYTES, WITNESS_SALT_BYTES + _TAG_BYTES


def seal_lead(salt: bytes, header: Header, keys: Keys, label: bytes) -> bytes:
    return salt + masked(header.pack() + _tag(label + header.pack(), keys), keys)


def open_lead(lead: bytes, depth: int, keys_for: KeysFor, label: bytes) -> tuple[Header, Keys] | None:
    keys = keys_for(lead[:SALT_BYTES])
    plain = masked(lead[SALT_BYTES:], keys)
    fields, tag = plain[:-_TAG_BYTES], plain[-_TAG_BYTES:]
    if not hmac.compare_digest(tag, _tag(label + fields, keys)):
        return None
    packing, length, *sizes = _fields(depth).unpack(fields)
    if packing not in frame.PACKINGS:  # Later layouts will set its high bits.
        raise needs_upgrade()
    return Header(packing, length, tuple(sizes)), keys


def seal_witness(salt: bytes, keys_for: KeysFor, label: bytes) -> bytes:
    return salt + _tag(label, keys_for(salt))


def is_witness(witness: bytes, keys_for: KeysFor, label: bytes) -> bool:
    return hmac.compare_digest(witness, seal_witness(witness[:WITNESS_SALT_BYTES], keys_for, label))


def _fields(depth: int) -> struct.Struct:
    return struct.Struct(f">BI{depth}H")


def _tag(content: bytes, keys: Keys) -> bytes:
    return hmac.digest(keys.header_tag, content, "sha256")[:_TAG_BYTES]
