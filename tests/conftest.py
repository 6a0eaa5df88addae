import os
import resource
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from pipelines.data.samples import sample_photo
from pipelines.terminal import notices

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

STEGO = [sys.executable, "-m", "cli"]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works in an empty folder, with no password, no data sets, and the same salts every time."""
    monkeypatch.setattr("ganash_tf.carriers.pixels.codec.os", SimpleNamespace(urandom=np.random.default_rng(0).bytes))
    notices.setLevel("NOTSET")  # Importing a benchmark silences them.
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEGO_PASSWORD", raising=False)
    monkeypatch.setenv("STEGO_DATA", str(tmp_path / ".cache"))


@pytest.fixture(scope="session")
def photo():
    pixels = sample_photo()
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def small(photo):
    return photo[100:196, 200:328]


@pytest.fixture
def cover(small):
    Image.fromarray(small).save("cover.png")
    return "cover.png"


@pytest.fixture(scope="session")
def photos(photo, tmp_path_factory):
    """A folder of 24 different 96×96 images."""
    folder = tmp_path_factory.mktemp("photos")
    for index, (top, left) in enumerate(np.ndindex(4, 6)):
        Image.fromarray(photo[96 * top :, 96 * left :][:96, :96]).save(folder / f"{index:02}.png")
    return folder


@pytest.fixture(scope="session")
def shared_data():
    """Third-party images, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("third-party images are absent")
    return folder


def stego(*arguments, stdin=b"", env=None, status=0, **options):
    """Run the real command and check its exit status."""
    done = subprocess.run(
        [*STEGO, *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | (env or {}), **options
    )
    assert done.returncode == status, done.stderr.decode()
    return done


def refused(*arguments, **options):
    """Run a command that must fail with one line and leave no file behind, and return that line."""
    before = set(Path().rglob("*"))
    done = stego(*arguments, status=1, **options)
    assert done.stdout == b""
    assert set(Path().rglob("*")) == before
    (line,) = done.stderr.decode().splitlines()
    return line


def capped(megabytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)}


def random_bytes(size, seed=0):
    return np.random.default_rng(seed).bytes(size)


def hard_covers(height=64, width=80):
    random = np.random.default_rng(0)
    screenshot = np.full((height, width, 3), 255, np.uint8)
    screenshot[:8], screenshot[12::4, 4:-4:3] = (0, 120, 255), 0
    return {
        "white": np.full((height, width, 3), 255, np.uint8),
        "black": np.zeros((height, width, 3), np.uint8),
        "noise": random.integers(256, size=(height, width, 3), dtype=np.uint8),
        "saturated": random.choice(np.array([0, 1, 254, 255], np.uint8), (height, width, 3)),
        "gradient": np.linspace(0, 255, width)[None, :, None].repeat(height, 0).repeat(3, 2).astype(np.uint8),
        "screenshot": screenshot,
    }
