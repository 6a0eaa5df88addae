"""Outputs appear whole or not at all."""

import errno
import os
from pathlib import Path

import pytest

from pipelines.errors import StegoError
from pipelines.io.files import atomic_write, check_output, write_bytes
from pipelines.io.folders import atomic_folder


def test_interrupted_write_keeps_the_old_file():
    Path("out").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write("out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert os.listdir() == ["out"]
    assert Path("out").read_bytes() == b"old"


def test_interrupted_folder_keeps_the_old_one():
    Path("out/old").mkdir(parents=True)
    with pytest.raises(KeyboardInterrupt), atomic_folder("out") as folder:
        (folder / "new").touch()
        raise KeyboardInterrupt
    assert list(Path().rglob("*")) == [Path("out"), Path("out/old")]


def test_replacing_follows_a_link_and_keeps_permissions():
    Path("real").touch(0o640)
    Path("link").symlink_to("real")
    write_bytes("link", b"new")
    assert Path("real").read_bytes() == b"new"
    assert Path("real").stat().st_mode & 0o777 == 0o640


def test_special_files_and_inputs_are_never_replaced():
    os.mkfifo("pipe")
    Path("input").touch()
    Path("alias").symlink_to("input")
    with pytest.raises(StegoError, match="regular file"):
        check_output("pipe", force=True)
    with pytest.raises(StegoError, match="also an input"):
        check_output("alias", force=True, inputs=["input"])


def test_without_nameless_files_a_hidden_draft_serves(monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with atomic_write("out", private=True) as file:
        file.write(b"secret")
        (draft,) = Path().iterdir()
        assert (draft.name[0], draft.stat().st_mode & 0o077) == (".", 0)
    assert (os.listdir(), Path("out").read_bytes()) == (["out"], b"secret")


def refuse(*_, **__):
    raise PermissionError(errno.EPERM, "Operation not permitted")


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appeared_meanwhile_is_kept(monkeypatch, hard_links):
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(StegoError, match="already exists"), atomic_write("out", replace=False) as file:
        file.write(b"second")
        write_bytes("out", b"first", replace=False)
    assert (os.listdir(), Path("out").read_bytes()) == (["out"], b"first")


def test_a_disk_without_permissions_can_be_written(monkeypatch):
    Path("out").write_bytes(b"old")
    monkeypatch.setattr(Path, "chmod", refuse)
    write_bytes("out", b"new")
    assert Path("out").read_bytes() == b"new"


def test_an_open_descriptor_is_written_to_and_not_replaced():
    Path("log").write_bytes(b"old ")
    with open("log", "ab") as log:
        check_output(f"/dev/fd/{log.fileno()}", force=False)
        write_bytes(f"/dev/fd/{log.fileno()}", b"new")
    assert Path("log").read_bytes() == b"old new"
