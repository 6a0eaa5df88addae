"""docs/format-files.md is enough to read a bundle."""

from ganash_tf.envelope import bundle


def test_the_bundle_vector():
    stored = bytes.fromhex("0006 00000002 c3a92e747874 6869  0003 00000000 612f62  0004 00000000 612f632f")
    files = {"é.txt": b"hi", "a/b": b"", "a/c/": b""}
    assert bundle.pack(files) == stored
    assert bundle.unpack(stored) == files
