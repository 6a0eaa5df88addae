"""The manual's examples run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_examples(page, photo, photos):
    """Blocks marked `console` install or train, and are too slow to run here."""
    Image.fromarray(photo).save("photo.jpg")
    Image.fromarray(photo[::-1]).save("map.png")
    Path("letter.txt").write_text("Dear reader")
    Path("password.txt").write_text("correct horse\n")
    shutil.copytree(photos, "photos")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in (["bash", "-ec", blocks(page, "sh")], [sys.executable, "-c", blocks(page, "python")]):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
