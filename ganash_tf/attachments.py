"""The files in a message: from the sender's disk into a bundle, and from a bundle into the receiver's folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from ganash_tf.envelope import bundle, frame
from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError, wrong_type
from pipelines.io import folders, names, streams
from pipelines.io.files import StrPath, create, descriptor_of
from pipelines.terminal import escape, notices

Files: TypeAlias = StrPath | Iterable[StrPath] | Mapping[str, bytes]

NAMELESS = "message"  # What a message without a name is restored as.


class Attachments:
    """The files to hide. They are listed at once, and read only by `messages`."""

    def __init__(self, files: Files) -> None:
        self._contents = _checked_contents(files) if isinstance(files, Mapping) else None
        paths = [] if isinstance(files, Mapping) else _checked_paths(files)
        self._stream = paths[0] if len(paths) == 1 and _is_stream(paths[0]) else None
        self._listed = {} if self._stream else _listing(paths)
        self.is_named = self._stream is None
        self.paths = [*paths, *self._listed.values()]

    def messages(self) -> list[Message]:
        """The bundle, and then, for a single file, its bare bytes, which may fit where the bundle does not."""
        if self._stream:
            return [Message(streams.read_message(self._stream, frame.MAX_MESSAGE_BYTES))]
        contents = _read(self._listed) if self._contents is None else self._contents
        named, only = Message(bundle.pack(contents), bundled=True), _only_file(contents)
        return [named] if only is None else [named, Message(only)]


def files_in(message: Message) -> dict[str, bytes]:
    return bundle.unpack(message.content) if message.bundled else {NAMELESS: message.content}


def bytes_in(message: Message, image_name: str) -> bytes:
    """The text, or the content of the one file."""
    files = files_in(message)
    if (only := _only_file(files)) is None:
        count = sum(not bundle.is_folder(name) for name in files)
        held = f"{count} files" if count > 1 else "a folder"
        raise StegoError(f"{image_name} holds {held}. Use --into DIR, or `into=` in Python.")
    return only


def check_folder(folder: StrPath) -> None:
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise StegoError(f"{folder} is not a folder. Choose another, or use -o for a single file.")


def restore(files: Mapping[str, bytes], folder: StrPath) -> list[Path]:
    """Add the files to `folder`, all or none, for their owner alone. Returns their paths."""
    places: dict[tuple[str, ...], Path] = {(): Path()}
    with folders.adding_to(folder) as draft:
        for name, content in files.items():
            parts = bundle.parts_of(name)
            for depth in range(1, len(parts) + 1):
                if parts[:depth] in places:
                    continue
                parent = places[parts[: depth - 1]]
                place = places[parts[:depth]] = parent / names.free_name(draft / parent, parts[depth - 1])
                if depth < len(parts) or bundle.is_folder(name):
                    (draft / place).mkdir(0o700)
                else:
                    with open(create(draft / place, 0o600), "wb") as file:
                        file.write(content)
    for parts, place in places.items():
        if parts and place.name != parts[-1]:
            notices.warning("The name %s cannot be used here, so it is now %s.", escape("/".join(parts)), place)
    return [Path(folder, places[bundle.parts_of(name)]) for name in files]


def _only_file(files: Mapping[str, bytes]) -> bytes | None:
    (name, content), *others = files.items()
    return None if others or bundle.is_folder(name) else content


def _checked_contents(files: Mapping[str, bytes]) -> Mapping[str, bytes]:
    for name, content in files.items():
        if not isinstance(name, str) or not isinstance(content, bytes | bytearray):
            raise wrong_type("files", content if isinstance(name, str) else name, "names with their bytes")
    if sum(map(len, files.values())) > frame.MAX_MESSAGE_BYTES:
        raise frame.over_limit()
    return files


def _checked_paths(files: StrPath | Iterable[StrPath]) -> list[str]:
    paths = list(files) if isinstance(files, Iterable) and not isinstance(files, str | bytes) else [files]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise wrong_type("files", path, "paths")
    return [os.fsdecode(path) for path in paths]


def _is_stream(path: str) -> bool:
    """Whether it is standard input, a pipe or a device, none of which has a name worth keeping."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return path == "-" or is_special or descriptor_of(path) is not None


def _listing(paths: list[str]) -> dict[str, str]:
    """Each name in the bundle, with the path to read it from. A name starts with the last part of a given path."""
    tops: dict[str, str] = {}
    for path in paths:
        if _is_stream(path):
            raise StegoError(f"{path} is a stream, which has no name. Hide it alone, or save it as a file first.")
        if not (top := path and os.path.basename(os.path.abspath(path))):
            raise StegoError(f"The path '{path}' ends in no name. Give a file or a folder.")
        if top in tops:
            raise StegoError(f"{tops[top]} and {path} have the same name. Rename one, or hide a folder above them.")
        tops[top] = path
    listed: dict[str, str] = {}
    left_out: list[str] = []
    size = 0
    try:
        for top, given in tops.items():
            for name, path in _walk(top, given, left_out):
                listed[name] = path
                size += 0 if bundle.is_folder(name) else os.path.getsize(path)
                if len(listed) > bundle.MAX_ENTRIES:
                    raise bundle.too_many()
                if size > frame.MAX_MESSAGE_BYTES:
                    raise frame.over_limit()
    except OSError as error:
        raise _unreadable(error) from error
    for path in left_out:
        notices.warning("Left out %s: it is a link or a special file.", path)
    return listed


def _walk(name: str, path: str, left_out: list[str]) -> Iterator[tuple[str, str]]:
    """Links inside a folder are not followed: they could lead to files that the user never meant to send."""
    if not os.path.isdir(path) or name.count("/") >= bundle.MAX_DEPTH:  # `bundle.pack` refuses what is too deep.
        yield name + "/" * os.path.isdir(path), path
        return
    is_empty = True
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False):
            is_empty = False
            yield from _walk(f"{name}/{entry.name}", entry.path, left_out)
        else:
            left_out.append(entry.path)
    if is_empty:
        yield f"{name}/", path


def _read(listed: Mapping[str, str]) -> dict[str, bytes]:
    contents, room = {}, frame.MAX_MESSAGE_BYTES
    for name, path in listed.items():
        try:
            contents[name] = b"" if bundle.is_folder(name) else streams.read_message(path, room)
        except OSError as error:
            raise _unreadable(error) from error
        if (room := room - len(contents[name])) < 0:  # A file has grown since it was listed.
            raise frame.over_limit()
    return contents


def _unreadable(error: OSError) -> StegoError:
    return StegoError(f"Cannot read {error.filename or 'a file'}: {error.strerror or error}.")
