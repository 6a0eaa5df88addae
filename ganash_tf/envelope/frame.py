"""A message's compression and encryption, and the header and parity of docs/format-grouped.md."""

import hmac
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from ganash_tf.envelope import parity
from ganash_tf.envelope.keys import Keys, masked
from pipelines.errors import StegoError, TooLongError, needs_upgrade

MAX_MESSAGE_BYTES = 256 * 2**20
STORED, DEFLATED, BUNDLED = 0, 1, 2  # A packing is a sum of these.
PACKINGS = range(4)

_FIELDS = struct.Struct(">6BI")
_HEADER_TAG_BYTES = 6
BODY_TAG_BYTES = 16
_NONCE = bytes(12)  # A body key is used once: it comes from a fresh salt.
_UNIFORM_PLACEMENT = _GROUP_SUM_CODING = 0
_COMPRESSED_AT_ONCE = 2**20
_LEAST_PROBED, _PROBE = 2**20, 2**12
_INFLATED_AT_ONCE = 2**13  # DEFLATE grows about a thousandfold at most.

HEADER_BYTES = parity.protected_size(_FIELDS.size + _HEADER_TAG_BYTES)


@dataclass(frozen=True)
class Message:
    content: bytes
    bundled: bool = False  # The content is a bundle of named files.


@dataclass(frozen=True)
class Header:
    model: int
    group: int  # Pixels per symbol of the body.
    packing: int
    length: int  # Of the payload, which is the message as stored.

    def pack(self) -> bytes:
        return _FIELDS.pack(
            self.model,
            _UNIFORM_PLACEMENT,
            _GROUP_SUM_CODING,
            self.group,
            parity.PARITY_BYTES,
            self.packing,
            self.length,
        )


def damaged() -> StegoError:
    return StegoError("The image holds a message, but it is damaged: it was edited. Get the original file.")


def body_size(payload_size: int) -> int:
    return parity.protected_size(payload_size + BODY_TAG_BYTES)


def payload_room(size: int) -> int:
    """The largest payload whose body fits in `size` bytes; negative where not even an empty one does."""
    return parity.room_in(size) - BODY_TAG_BYTES


def compress(message: Message, room: int) -> tuple[int, bytes]:
    """The packing, and the shorter of the content and its DEFLATE form.

    It gives up early if that passes `room`, and does not try on a long, random content that fits as it is.
    """
    content, kind = message.content, BUNDLED * message.bundled
    if _LEAST_PROBED <= len(content) <= room and _looks_random(content):
        return kind, content
    compressor, payload = zlib.compressobj(wbits=-15), bytearray()
    for start in range(0, len(content), _COMPRESSED_AT_ONCE):
        if len(payload) > room:
            return kind, content
        payload += compressor.compress(content[start : start + _COMPRESSED_AT_ONCE])
    payload += compressor.flush()
    return (kind | DEFLATED, bytes(payload)) if len(payload) < len(content) else (kind, content)


def _looks_random(content: bytes) -> bool:
    """Whether DEFLATE gains nothing on a sixteenth of it. On archives and media it is slow, and of no use."""
    sample = b"".join(content[start : start + _PROBE] for start in range(0, len(content), 16 * _PROBE))
    return len(zlib.compress(sample, 1)) >= len(sample)


def compress_to_fit(message: Message, room: int, cover_name: str) -> tuple[int, bytes]:
    """As `compress`, but raises `TooLongError` unless the payload fits in `room` bytes."""
    if len(message.content) > MAX_MESSAGE_BYTES:
        raise over_limit()
    packing, payload = compress(message, room)
    if len(payload) > room:
        needs = f"needs {len(payload)} bytes" + (" when compressed" if packing & DEFLATED else "")
        raise TooLongError(f"The message {needs}, but {cover_name} holds {room}. Shorten it, or use a larger image.")
    return packing, payload


def over_limit() -> TooLongError:
    return TooLongError(f"The message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB. Split it.")


def decompress(packing: int, payload: bytes) -> Message:
    return Message(_inflate(payload) if packing & DEFLATED else payload, bundled=bool(packing & BUNDLED))


def _inflate(payload: bytes) -> bytes:
    # Counted first, so that a small payload that unpacks past the limit costs no memory.
    size = 0
    for piece in _inflated(payload):
        size += len(piece)
        if size > MAX_MESSAGE_BYTES:
            raise StegoError(f"The message unpacks to more than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB.")
    return zlib.decompress(payload, wbits=-15, bufsize=size + 1)


def _inflated(payload: bytes) -> Iterator[bytes]:
    inflater = zlib.decompressobj(wbits=-15)
    try:
        for start in range(0, len(payload), _INFLATED_AT_ONCE):
            if inflater.eof:
                raise damaged()
            yield inflater.decompress(payload[start : start + _INFLATED_AT_ONCE])
    except zlib.error as error:
        raise damaged() from error
    if not inflater.eof or inflater.unused_data:
        raise damaged()


def seal_header(fields: bytes, keys: Keys) -> bytes:
    return parity.protect(masked(fields + _header_tag(fields, keys), keys))


def open_header(sealed: bytes, keys: Keys) -> Header | None:
    """The header, or None if it was not sealed with these keys."""
    mended = parity.mend(sealed)
    if mended is None:
        return None
    plain = masked(mended, keys)
    fields, tag = plain[: _FIELDS.size], plain[_FIELDS.size :]
    if not hmac.compare_digest(tag, _header_tag(fields, keys)):
        return None
    model, _, _, group, _, packing, length = _FIELDS.unpack(fields)
    header = Header(model, group, packing, length)
    # Packing again shows any placement, coding or parity that this release does not write.
    if header.pack() != fields or packing not in PACKINGS or not group:
        raise needs_upgrade()
    return header


def encrypt(payload: bytes, fields: bytes, keys: Keys) -> bytes:
    """The ciphertext and its tag, which also covers the header's fields."""
    return ChaCha20Poly1305(keys.body).encrypt(_NONCE, payload, fields)


def decrypt(ciphertext: bytes | memoryview, fields: bytes, keys: Keys) -> bytes | None:
    try:
        return ChaCha20Poly1305(keys.body).decrypt(_NONCE, ciphertext, fields)
    except InvalidTag:
        return None


def seal_body(payload: bytes, header: Header, keys: Keys) -> bytes:
    return parity.protect(encrypt(payload, header.pack(), keys))


def open_body(sealed: bytes, header: Header, keys: Keys) -> bytes:
    """The payload. The parity is used only if decryption fails without it; if that fails too, this raises."""
    payload = decrypt(sealed[: header.length + BODY_TAG_BYTES], header.pack(), keys)
    if payload is None and (mended := parity.mend(sealed)):
        payload = decrypt(mended, header.pack(), keys)
    if payload is None:
        raise damaged()
    return payload


def _header_tag(fields: bytes, keys: Keys) -> bytes:
    return hmac.digest(keys.header_tag, fields, "sha256")[:_HEADER_TAG_BYTES]
