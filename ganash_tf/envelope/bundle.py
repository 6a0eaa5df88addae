"""Several named files as one message. See docs/format-files.md."""

import struct
from collections.abc import Iterable, Iterator, Mapping

from pipelines.errors import StegoError

MAX_ENTRIES = 10_000  # Files and folders together, including the folders that names only pass through.
MAX_NAME_BYTES = 1024
MAX_DEPTH = 32

_SIZES = struct.Struct(">HI")  # Of an entry's name and of its content.
ENTRY_BYTES = _SIZES.size


def pack(files: Mapping[str, bytes]) -> bytes:
    """`files` gives each name its content. `/` separates a name's parts, and ends the name of an empty folder."""
    _check(files.items())
    pieces: list[bytes] = []
    for name, content in files.items():
        stored = _stored(name)
        pieces += _SIZES.pack(len(stored), len(content)), stored, content
    return b"".join(pieces)


def unpack(bundle: bytes) -> dict[str, bytes]:
    """The opposite of `pack`. Anyone can write a message without a password, so nothing in it is trusted."""
    try:
        return _check(_entries(bundle))
    except StegoError as error:
        raise StegoError(f"The message holds files, but breaks the rules for them. {error}") from None


def parts_of(name: str) -> tuple[str, ...]:
    return tuple(name.removesuffix("/").split("/"))


def is_folder(name: str) -> bool:
    return name.endswith("/")


def too_many() -> StegoError:
    return StegoError(f"A message holds at most {MAX_ENTRIES:,} files and folders. Put them in an archive first.")


def _stored(name: str) -> bytes:
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise StegoError(f"The name {name!a} is not valid Unicode. Rename it.") from None


def _entries(bundle: bytes) -> Iterator[tuple[str, bytes]]:
    end = 0
    while end < len(bundle):
        name_size, size = _SIZES.unpack(bundle[end : end + ENTRY_BYTES].ljust(ENTRY_BYTES))
        start, end = end + ENTRY_BYTES, end + ENTRY_BYTES + name_size + size
        if end > len(bundle):
            raise StegoError("Its last file is cut short.")
        yield bundle[start : start + name_size].decode(errors="surrogateescape"), bundle[start + name_size : end]


def _check(entries: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """The entries, if they make one tree within the limits. It stops at the first that does not."""
    files: dict[str, bytes] = {}
    leaves: set[tuple[str, ...]] = set()
    branches: set[tuple[str, ...]] = set()
    for name, content in entries:
        parts = parts_of(name)
        if len(_stored(name)) > MAX_NAME_BYTES or len(parts) > MAX_DEPTH:
            raise StegoError(f"The name {name[:40]}... is over {MAX_NAME_BYTES:,} bytes or {MAX_DEPTH} levels.")
        if {"", ".", ".."} & set(parts):
            raise StegoError(f"The name '{name}' is not a plain relative path.")
        if is_folder(name) and content:
            raise StegoError(f"{name} names a folder, but has content.")
        above = {parts[:depth] for depth in range(1, len(parts))}
        if parts in leaves or parts in branches or above & leaves:
            raise StegoError(f"The name {name} clashes with an earlier one.")
        leaves.add(parts)
        branches |= above
        if len(leaves) + len(branches) > MAX_ENTRIES:
            raise too_many()
        files[name] = content
    if not files:
        raise StegoError("There is no file to hide or restore.")
    return files
