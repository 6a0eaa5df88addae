"""Files and folders in a message: names, limits, and restoring that harms nothing."""

import contextlib
import os
import struct
from pathlib import Path

import pytest
from conftest import random_bytes
from fuzzing import bundles
from hypothesis import given
from hypothesis import strategies as st

from ganash_tf import StegoError, TooLongError, attachments, capacity, decode, decode_files, encode
from ganash_tf.envelope import bundle, frame


def raw(*entries):
    """A bundle as anyone could write it, without the checks of `pack`."""
    return b"".join(struct.pack(">HI", len(name), len(content)) + name + content for name, content in entries)


def tree(folder):
    paths = Path(folder).rglob("*")
    return {path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in paths}


@pytest.fixture
def sent():
    Path("sent/trip/day 1").mkdir(parents=True)
    Path("sent/trip/empty").mkdir()
    Path("sent/trip/day 1/写真.txt").write_bytes(b"one\r\n")
    Path("sent/trip/.hidden").touch()
    Path("sent/a: b?.bin").write_bytes(random_bytes(99))
    return ["sent/trip/", Path("sent/a: b?.bin")]


@pytest.mark.parametrize("exists", [False, True])
def test_files_and_folders_come_back_by_name_for_their_owner_alone(small, sent, exists):
    if exists:
        Path("got").mkdir(0o700)
    paths = decode(encode(small, files=sent), into="got")
    assert tree("got") == tree("sent")
    assert Path("got/trip/day 1/写真.txt") in paths
    assert all(path.stat().st_mode & 0o077 == 0 for path in [Path("got"), *Path("got").rglob("*")])


def test_one_file_is_its_exact_bytes_and_several_need_a_folder(small, sent):
    assert decode(encode(small, files=sent[1])) == random_bytes(99)
    with pytest.raises(StegoError, match="holds 3 files"):
        decode(encode(small, files=sent), "out")
    assert not Path("out").exists()


def test_files_in_memory(small):
    files = {"a/b.txt": b"x", "c": b""}
    assert decode_files(encode(small, files=files)) == files
    assert decode_files(encode(small, "text")) == {"message": b"text"}


def test_a_file_of_exactly_the_capacity_fits_without_its_name(small, caplog):
    cover = small[:48, :48]
    content = random_bytes(capacity(cover))
    assert decode_files(encode(cover, files={"full.bin": content})) == {"message": content}
    assert "without its name" in caplog.text
    with pytest.raises(TooLongError, match=f"needs {len(content) + 1} bytes"):
        encode(cover, files={"full.bin": content + b"x"})


def test_links_in_a_folder_are_left_out_but_a_given_one_is_followed(small, sent, caplog):
    Path("private").write_text("key")
    Path("sent/trip/link").symlink_to("../../private")
    os.mkfifo("sent/trip/pipe")
    assert b"key" not in decode_files(encode(small, files="sent/trip")).values()
    assert caplog.text.count("Left out") == 2
    assert decode_files(encode(small, files="sent/trip/link")) == {"link": b"key"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["sent/trip", "sent/../sent/trip"], "same name"),
        (["sent", "-"], "stream"),
        (["sent", "missing"], "Cannot read missing"),
        ([], "no file"),
        ([""], "no name"),
        ({"../x": b""}, "relative path"),
        ({"x": "text"}, "`files`"),
        ([5], "`files`"),
    ],
)
def test_bad_files_are_refused(small, sent, files, cause):
    with pytest.raises(StegoError, match=cause):
        encode(small, files=files)


def test_the_output_never_replaces_a_file_that_it_hides(small, sent):
    Path("sent/old.png").write_text("mine")
    with pytest.raises(StegoError, match="also an input"):
        encode(small, output="sent/old.png", files="sent", force=True)


def test_limits_are_met_before_anything_is_read(sent, monkeypatch):
    with open("sent/huge", "wb") as file:
        file.truncate(frame.MAX_MESSAGE_BYTES + 1)
    with pytest.raises(TooLongError, match="limit"):
        attachments.Attachments("sent")
    monkeypatch.setattr(bundle, "MAX_ENTRIES", 2)
    with pytest.raises(StegoError, match="at most 2 files"):
        attachments.Attachments("sent/trip")


@pytest.mark.parametrize(
    "stored",
    [
        *(raw((name, b"")) for name in (b"", b"/", b"/a", b"..", b"a/../b", b"./a", b"a//b", b"a" * 1025, b"a/" * 33)),
        *(raw((first, b""), (second, b"")) for first, second in [(b"a", b"a"), (b"a", b"a/b"), (b"a/b", b"a")]),
        raw((b"a/", b"content")),
        raw((b"a", b"content"))[:-1],
        raw((b"a", b"")) + b"\0",
        raw(*((b"%d/a" % index, b"") for index in range(5001))),
        b"",
    ],
    ids=lambda stored: repr(stored[:16]),
)
def test_a_bundle_that_breaks_the_rules_is_refused(stored):
    with pytest.raises(StegoError, match="breaks the rules"):
        bundle.unpack(stored)


@pytest.mark.parametrize("name", ["a", "z"])
@pytest.mark.parametrize("taken_by", ["file", "folder", "link", "broken link"])
def test_nothing_is_replaced_or_entered_and_nothing_is_left(name, taken_by):
    Path("outside").mkdir()
    Path("got").mkdir()
    place = Path("got", name)
    {
        "file": lambda: place.write_text("mine"),
        "folder": place.mkdir,
        "link": lambda: place.symlink_to("../outside"),
        "broken link": lambda: place.symlink_to("../outside/new"),
    }[taken_by]()
    before = tree(".")
    for files in ({"a": b"1", "m/x": b"2", "z": b"3"}, {"a/x": b"1", "m": b"2", "z/x": b"3"}):
        with pytest.raises(StegoError, match="in the way"):
            attachments.restore(files, "got")
        assert tree(".") == before


def test_a_full_disk_leaves_nothing(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for folder in (".", "new"):
        with pytest.raises(StegoError, match="No space"):
            attachments.restore({"a": b"1", "b/c": b"2"}, folder)
        assert os.listdir() == []


def test_names_that_no_system_should_have_are_mended(caplog):
    files = {"a\nb": b"1", "a\0b": b"2", "\udcff\u202e.txt": b"3", "é" * 200 + ".txt": b"4"}
    attachments.restore(files, "got")
    assert tree("got") == {"a_b": b"1", "a_b (2)": b"2", "__.txt": b"3", "é" * 125 + ".txt": b"4"}
    assert caplog.text.count("cannot be used here") == 4
    assert "\u202e" not in caplog.text


def test_names_that_windows_cannot_have_are_mended_there(monkeypatch):
    monkeypatch.setattr("pipelines.io.shell.ON_WINDOWS", True)
    mended = {"..\\x": ".._x", "C:y": "C_y", "con.txt": "_con.txt", "a.": "a_", ".. ": ".._", "console": "console"}
    assert [path.name for path in attachments.restore(dict.fromkeys(mended, b""), "got")] == list(mended.values())


PARTS = st.sampled_from([b"a", b"A", b"/", b"/", b".", b"..", b"\\", b"\0", b"\xff", b"\xc3\xa9", b" ", b"x" * 200])


@given(st.lists(st.tuples(st.lists(PARTS, max_size=5).map(b"".join), st.binary(max_size=2)), max_size=3))
def test_any_names_are_refused_or_stay_inside(entries):
    with contextlib.suppress(StegoError):
        bundles.bundle(raw(*entries))


def test_the_fuzz_target_reaches_the_disk():
    assert bundles.bundle(raw((b"a/\xff", b"x"), (b"b/", b"")))
