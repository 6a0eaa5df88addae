"""`make-pairs`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, stego
from PIL import Image

from glsnet_tf import make_pairs
from pipelines.comparison import compare
from pipelines.errors import StegoError
from pipelines.io import folders, images, jpeg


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


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def refusal(*arguments, **options):
    """The error of a call that must change nothing."""
    before = contents()
    with pytest.raises(StegoError) as caught:
        make_pairs(*arguments, **options)
    assert contents() == before
    return str(caught.value)


def test_force_keeps_the_users_files_and_the_folder_itself(photos, monkeypatch):
    Path("out").mkdir(0o700)
    monkeypatch.chdir("out")
    make_pairs(photos, "lsb", ".", count=4, split=2)
    mine = [Path(name) for name in ("notes.txt", "train/model.bin", "train/cover/mine.png")]
    for path in mine:
        path.write_text("mine")
    make_pairs(photos, "nsf5:0.2", ".", count=1, force=True)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert sorted(os.listdir()) == ["cover", "manifest.json", "notes.txt", "stego", "train"]
    assert set(contents("train")) == {Path("train/cover"), *mine[1:]}
    assert Path().stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "change", [{"stego_version": None}, {"name": "../../mine"}, {"part": ".."}, {"name": 1}, {"suffix": ".txt"}, None]
)
def test_a_manifest_that_is_not_ours_gives_no_rights(photos, change, force):
    manifest = make_pairs(photos, "lsb", "out", count=1)
    Path("mine.png").write_text("mine")
    pair = {"name": "00", "part": None, "changed": 0.5} | (change or {})
    edited = {key: value for key, value in (manifest | {"pairs": [pair]} | (change or {})).items() if value is not None}
    Path("out/manifest.json").write_text(json.dumps(edited if change else ["something else"]))
    message = refusal(photos, "lsb", "out", force=force)
    assert "other things" in message
    assert "--force" not in message


def test_files_under_our_names_that_are_not_ours_stay(photos):
    make_pairs(photos / "00.png", "lsb", "out")
    Path("out/stego/01.png").write_text("mine")
    assert "01.png is in the way" in refusal(photos, "lsb", "out", force=True)
    Path("out/stego/01.png").replace("out/stego/00.png")
    assert "no longer the file" in refusal(photos, "lsb", "out", force=True)
    Path("out/stego/00.png").unlink()
    Path("out/cover").rename("moved")
    Path("out/cover").symlink_to("../moved")
    assert "no longer the file" in refusal(photos, "lsb", "out", force=True)


def test_pairs_of_release_0_2_0_can_be_replaced(photos):
    manifest = make_pairs(photos, "lsb", "out", count=3)
    del manifest["suffix"]
    for pair in manifest["pairs"]:
        del pair["sha256"]
    Path("out/manifest.json").write_text(json.dumps(manifest))
    ours = min(Path("out/stego").iterdir())
    content = ours.read_bytes()
    for mine in (b"mine", (photos / "00.png").read_bytes()):
        ours.write_bytes(mine)
        assert "no longer the file" in refusal(photos, "lsb", "out", force=True)
    ours.write_bytes(content)
    make_pairs(photos, "lsb", "out", count=1, force=True)
    assert len(os.listdir("out/cover")) == 1


def test_a_failure_or_another_command_leaves_the_old_pairs(photos):
    make_pairs(photos, "lsb", "out", count=2)
    assert "No pair could be made" in refusal(photos, "hill:9", "out", force=True)
    with folders.claimed(Path("out")):
        assert "Another command" in refusal(photos, "lsb", "out", force=True)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"covers": covers} for covers in (None, [], b"photos", [np.zeros((8, 8), np.uint8)])),
        *({name: value} for name in ("size", "count", "split", "seed", "quality") for value in ("2", 2.5, -1, True)),
        *({name: 5} for name in ("embedder", "output", "model", "grey", "force")),
        {"quality": 101},
    ],
    ids=str,
)
def test_wrong_arguments_are_named(photos, wrong):
    assert list(wrong)[-1] in refusal(**{"covers": photos, "embedder": "uerd:0.4", "output": "out"} | wrong).lower()


def test_jpeg_pairs_differ_only_in_luma_coefficients(small):
    Path("in").mkdir()
    Image.fromarray(small).save("in/a.jpg", quality=92, subsampling=0, comment="private")
    Image.fromarray(small).convert("RGBA").save("in/b.png")
    manifest = make_pairs("in", "juniward:0.4", "out")
    for pair, source in zip(manifest["pairs"], (jpeg.read("in/a.jpg"), jpeg.compress(small, 75)), strict=True):
        cover, hidden = (Path("out", kind, pair["name"] + ".jpg").read_bytes() for kind in ("cover", "stego"))
        assert cover == jpeg.to_bytes(source) == jpeg.to_bytes(jpeg.read(hidden).with_luma(source.luma.coefficients))
        changed = jpeg.read(hidden).luma.coefficients != source.luma.coefficients
        assert 0 < pair["changed"] == pytest.approx(changed.mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"quality": 60}, (92, 128, 3)),
        ({"size": 40, "quality": 60}, (60, 40, 3)),
        ({"size": 40, "quality": None}, (75, 40, 3)),
        ({"grey": True}, (92, 128, 1)),
    ],
)
def test_only_resizing_compresses_a_jpeg_again(small, options, expected):
    Image.fromarray(small).save("a.jpg", quality=92)
    make_pairs("a.jpg", "uerd:0.4", "out", **options)
    cover = jpeg.read("out/cover/a.jpg")
    assert (jpeg.quality(cover.luma.table), cover.width, len(cover.components)) == expected


def test_impossible_payload_leaves_nothing(photos):
    assert "No pair could be made" in refused("make-pairs", "--covers", photos, "--embedder", "ganash:9", "-o", "out")
