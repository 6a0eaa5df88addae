"""Fuzz the bundle parser and the restoring of its names: install atheris, and run this with `-max_total_time=60`.

`test_attachments.py` runs the same target on seeded inputs.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path


def restore(data):
    """Any bytes are refused, or give exactly their files inside the folder. Returns whether they were accepted."""
    from ganash_tf import StegoError, attachments
    from ganash_tf.envelope import bundle

    try:
        files = bundle.unpack(data)
    except StegoError:
        return False
    assert bundle.pack(files) == data
    with tempfile.TemporaryDirectory() as outer:
        folder = Path(outer, "into").resolve()
        paths = attachments.restore(files, folder)
        assert os.listdir(outer) == ["into"]
        assert len(set(paths)) == len(files)
        for path, (name, content) in zip(paths, files.items(), strict=True):
            assert folder in path.resolve().parents
            assert path.is_dir() if name.endswith("/") else path.read_bytes() == content
    return True


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(
        include=["ganash_tf.envelope.bundle", "ganash_tf.attachments", "pipelines.io.names"]
    ):
        import ganash_tf  # noqa: F401
    logging.disable()
    atheris.Setup(sys.argv, atheris.instrument_func(restore))
    atheris.Fuzz()
