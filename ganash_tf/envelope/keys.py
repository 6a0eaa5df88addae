"""From a salt and an optional password to the keys of one image."""

import hashlib
import unicodedata
from dataclasses import dataclass

from pipelines.errors import StegoError, wrong_type

SALT_BYTES = 16


@dataclass(frozen=True, repr=False)
class Keys:
    placement: bytes
    header_mask: bytes
    header_tag: bytes
    body: bytes


def masked(content: bytes, keys: Keys) -> bytes:
    """Up to 32 bytes, encrypted or decrypted with the header mask."""
    return bytes(byte ^ mask for byte, mask in zip(content, keys.header_mask, strict=False))


def password_bytes(password: str | None) -> bytes | None:
    """The password as UTF-8 in Unicode's NFC form, so that it is the same however its accents were typed."""
    if password is None:
        return None
    if not isinstance(password, str):
        raise wrong_type("password", password, "text")
    if not password:
        raise StegoError("The password is empty. Give a real one, or none at all.")
    try:
        return unicodedata.normalize("NFC", password).encode()
    except UnicodeEncodeError as error:
        raise StegoError("The password is not valid Unicode text. Type it in a UTF-8 terminal.") from error


def derive(salt: bytes, password: bytes | None) -> Keys:
    """One image's keys. Argon2id makes each guess at a password slow; without one, the keys are public."""
    if password is None:
        root = b"public" + salt
    else:
        from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

        root = b"secret" + Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=64 * 1024).derive(password)
    stream = hashlib.shake_256(b"stego ganash keys " + root).digest(128)
    return Keys(*(stream[start : start + 32] for start in range(0, 128, 32)))
