"""The parser of bundles, and the restoring of their names."""

import os
import tempfile
from pathlib import Path

from ganash_tf import attachments
from ganash_tf.envelope.bundle import pack, unpack


def bundle(data):
    """What is accepted gives exactly its files, inside the folder."""
    files = unpack(data)
    assert pack(files) == data
    with tempfile.TemporaryDirectory() as outer:
        folder = Path(outer, "into").resolve()
        paths = attachments.restore(files, folder)
        assert os.listdir(outer) == ["into"]
        assert len(set(paths)) == len(files)
        for path, (name, content) in zip(paths, files.items(), strict=True):
            assert folder in path.resolve().parents
            assert path.is_dir() if name.endswith("/") else path.read_bytes() == content
    return files


_NAMES = ["a.txt", "A.TXT", "trip/day 1/写真.jpg", "empty/"], ["con", ".hidden", "a\\b:c", "\udcff\n"], ["x" * 300]
SEEDS = {"bundle": lambda: [pack({name: b"" if name.endswith("/") else b"x" for name in names}) for names in _NAMES]}
