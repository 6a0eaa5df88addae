"""The manual's examples run as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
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


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    """Those that GitHub makes of the headings."""
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_every_page_is_listed():
    listed = {file for page in (ROOT / "README.md", ROOT / "docs" / "format.md") for file, _ in links(page)}
    assert set(PAGES[1:]) - listed == set()
