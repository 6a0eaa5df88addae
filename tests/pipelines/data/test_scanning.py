"""Folders are searched by content, and whatever is skipped is listed."""

import os
import shutil
from pathlib import Path

from pipelines.data.scanning import scan


def test_images_are_found_under_any_name_and_the_rest_is_listed(cover, caplog):
    for name in ("photos/.hidden/a.png", "photos/no-suffix", "photos/b.dat", "photos/.c.png", "elsewhere/d.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(cover, name)
    Path("photos/linked").symlink_to("../elsewhere")
    Path("photos/loop").symlink_to(".")
    Path("photos/broken.png").symlink_to("missing")
    Path("photos/notes.txt").write_text("BMW")
    Path("photos/.DS_Store").touch()
    os.mkfifo("photos/pipe.png")
    with caplog.at_level("INFO", "stego"):
        found = [path.relative_to("photos").as_posix() for path in scan(Path("photos"))]
    assert found == [".c.png", ".hidden/a.png", "b.dat", "linked/d.png", "no-suffix"]
    for name in ("loop", "broken.png", "notes.txt", ".DS_Store", "pipe.png"):
        assert name in caplog.text
