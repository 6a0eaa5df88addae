"""Stored bundles keep opening, and docs/format-files.md is enough to read one."""

import pytest
from reference import FOLDER

import ganash_tf
from ganash_tf.envelope import bundle

FILES = {"é.txt": b"hi", "a/b": b"", "a/c/": b""}


def test_the_bundle_vector():
    stored = bytes.fromhex("0006 00000002 c3a92e747874 6869  0003 00000000 612f62  0004 00000000 612f632f")
    assert bundle.pack(FILES) == stored
    assert bundle.unpack(stored) == FILES


@pytest.mark.parametrize("name", ["bundle.png", "bundle.jpg"])
def test_stored_files_come_back(name):
    assert ganash_tf.decode_files(FOLDER / "files" / name) == FILES
