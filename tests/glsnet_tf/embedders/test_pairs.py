"""`make-pairs`."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, stego
from PIL import Image

from glsnet_tf import make_pairs
from pipelines.comparison import compare
from pipelines.io import images


def pixels(path):
    return images.load(path).to_array()


def test_covers_are_left_as_they_are_and_the_manifest_says_how(photos):
    assert b"24 pairs" in stego("make-pairs", "--covers", photos, "--embedder", "suniward:0.4", "-o", "out").stdout
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert manifest["embedder"] == "suniward:0.4"
    for pair in manifest["pairs"]:
        cover, hidden = (pixels(f"out/{kind}/{pair['name']}.png") for kind in ("cover", "stego"))
        assert np.array_equal(cover, pixels(pair["source"]))
        assert 0 < pair["changed"] == pytest.approx((cover != hidden).mean(), abs=1e-6)
    make_pairs(photos, "suniward:0.4", "again", seed=manifest["seed"])
    assert all(result.difference.mse == 0 for result in compare("out/stego", "again/stego"))


def test_the_papers_preparation(photos):
    make_pairs(photos, "baluja", "out", grey=True, size=64, count=10, split=3)
    training, test = ({path.name for path in Path("out", part, "stego").iterdir()} for part in ("train", "test"))
    assert (len(training), len(test), training & test) == (3, 7, set())
    name, nearest = training.pop(), np.arange(64) * 96 // 64
    expected = np.asarray(Image.open(photos / name).convert("L"))[nearest][:, nearest]
    assert np.array_equal(pixels(f"out/train/cover/{name}"), expected)


def test_untidy_folders_lose_no_cover_and_each_gets_fresh_randomness(small):
    for name in ("a/x.png", "b/X.PNG", "b/x-2.bmp"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(small).save(Path("in", name))
    Path("in/.DS_Store").write_bytes(b"junk")
    Path("in/broken.jpg").write_bytes(b"junk")
    done = stego("make-pairs", "--covers", "in", "--embedder", "lsb:0.4", "-o", "out")
    assert b"3 pairs, 1 files skipped" in done.stdout
    assert b"broken.jpg" in done.stderr
    assert len({pixels(path).tobytes() for path in Path("out/stego").iterdir()}) == 3


def test_force_replaces_only_pairs(photos):
    make_pairs(photos, "lsb", "out")
    assert "--force" in refused("make-pairs", "--covers", photos, "--embedder", "lsb", "-o", "out")
    assert "holds some of the covers" in refused(
        "make-pairs", "--covers", "out/cover", "--embedder", "lsb", "-o", "out", "--force"
    )
    make_pairs(photos, "lsb", "out", count=2, force=True)
    assert len(list(Path("out/stego").iterdir())) == 2
    Path("out/notes.txt").touch()
    assert "other things" in refused("make-pairs", "--covers", photos, "--embedder", "lsb", "-o", "out", "--force")


def test_impossible_payload_leaves_nothing(photos):
    assert "No pair could be made" in refused("make-pairs", "--covers", photos, "--embedder", "ganash:9", "-o", "out")
