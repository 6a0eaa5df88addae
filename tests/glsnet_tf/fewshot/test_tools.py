"""`train-glsnet` from end to end on tools of each kind, and its choices of detector and start."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import glsnet_tf
from ganash_tf import StegoError, TrainingOptions
from glsnet_tf.fewshot import recipes
from glsnet_tf.fewshot.learning import STARTS
from glsnet_tf.fewshot.model import Detector
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import WEIGHTS, Run
from pipelines.runs.stored_split import StoredSplit


def train(output="run", *, steps=8, resume=False, **choices):
    return glsnet_tf.train(output, options=TrainingOptions(steps=steps, seed=0, resume=resume), **choices)


def write_pairs(photos, embed, count=12):
    random = np.random.default_rng(0)
    for kind in ("cover", "stego"):
        Path("pairs", kind).mkdir(parents=True)
    for path in sorted(photos.iterdir())[::2][:count]:
        shutil.copy(path, "pairs/cover")
        Image.fromarray(embed(np.array(Image.open(path)), random)).save(Path("pairs/stego", path.name))
    return "pairs"


def test_jpeg_pairs_train_on_coefficients(photos, caplog):
    caplog.set_level("INFO", "stego")
    glsnet_tf.make_pairs(photos, "nsf5:1", "pairs", count=11, quality=90, seed=0)
    run = train(source="pairs", covers=photos, bitmix=True)
    result = run.config["result"]
    assert "compressed at quality 90" in caplog.text
    assert (result["accuracy"] > 0.8, set(result["alone"])) == (True, {"network", "features"})
    assert "of the kind of F5 or nsF5" in glsnet_tf.summary(run)

    name = min(Path("pairs/stego").iterdir()).name
    Image.open(photos / "00.png").save("other-quality.jpg", quality=60)
    suspects = [f"pairs/cover/{name}", f"pairs/stego/{name}", "other-quality.jpg", photos / "00.png"]
    clean, hidden, other, lossless = glsnet_tf.detect(suspects, model="run")
    assert hidden.score > max(clean.score, 0.5)
    assert other.familiar is False
    assert "not a JPEG" in str(lossless)


def test_features_alone_find_a_few_overwritten_rows_and_the_run_resumes(photos):
    def fill_rows(pixels, random):
        pixels[:12] = pixels[:12] & 254 | random.integers(2, size=pixels[:12].shape, dtype=np.uint8)
        return pixels

    run = train(source=write_pairs(photos, fill_rows), covers=photos, detector="features", steps=20)
    assert run.config["result"]["accuracy"] > 0.85
    assert "from the top" in run.config["result"]["found"]["places"]
    assert not Path("run/detector.tflite").exists()
    run = train(steps=24, resume=True)

    stored = json.loads(run.read("generator.json"))
    run.save(
        "generator.json", json.dumps(stored | {"places": {"slopes": {"?": []}, "tables": {}, "explained": {}}}).encode()
    )
    run.save_config()
    with pytest.raises(StegoError, match="damaged"):
        glsnet_tf.detect(photos / "00.png", model="run")


def test_the_generators_network_is_kept_where_the_tables_cannot_do(photos):
    def sharpen(pixels, random):
        steps = np.sign(pixels - cv2.blur(pixels.astype(np.float32), (3, 3))) * (random.random(pixels.shape) < 0.3)
        return (pixels + steps).clip(0, 255).astype(np.uint8)

    run = train(source=write_pairs(photos, sharpen, 6), covers=photos, detector="features", steps=60)
    assert run.config["result"]["generator_network_gain"] > 0.1
    before = glsnet_tf.detect(photos / "00.png", model="run")
    shutil.rmtree("run/generator")
    assert glsnet_tf.detect(photos / "00.png", model="run") == before


def test_a_long_run_judges_each_tile_in_four_turns(photos, monkeypatch):
    monkeypatch.setattr("glsnet_tf.fewshot.learning._LONG_STEPS", 1)
    run = train(embedder="lsbm", covers=photos, detector="srnet-lite", generator="tables", steps=1)
    tile, network = np.random.default_rng(0).integers(256, size=(40, 56, 4), dtype=np.uint8), Network(run, "detector")
    ways = tile, tile[::-1], np.rot90(tile), np.rot90(tile)[:, ::-1]
    expected = np.mean([network(way[None])[0] for way in ways], axis=0)
    assert Detector(run).network_outputs(tile) == pytest.approx(expected, abs=1e-4)
    assert not np.allclose(expected, network(tile[None])[0], atol=1e-3)


def test_a_network_starts_from_the_shipped_start_or_from_init(photos):
    def kernel(run):
        return run.load_arrays(WEIGHTS)["detector/hidden/kernel"]

    choices = {"embedder": "hill:1", "covers": photos, "detector": "srnet-lite", "generator": "tables", "steps": 1}
    first = train("first", **choices)
    assert np.abs(kernel(first) - kernel(Run.open(STARTS / "start-colour", "glsnet"))).max() < 0.01
    first.save_arrays(WEIGHTS, first.load_arrays(WEIGHTS) | {"detector/hidden/kernel": -kernel(first)})
    first.save_config()
    assert np.abs(kernel(train("second", init="first", **choices)) - kernel(first)).max() < 0.01
    with pytest.raises(StegoError, match="started without --init"):
        train("first", init="second", steps=1, resume=True)
    with pytest.raises(StegoError, match="srnet-lite for colour images, but this run has srnet-lite for JPEG images"):
        train("third", init="first", **choices | {"embedder": "uerd:0.4"})


def test_a_run_with_version_1s_network_resumes(photos, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(
            recipes.PRESETS, "default", replace(recipes.PRESETS["default"], mapped=False, texture=True, features=False)
        )
        before = train(embedder="lsb", covers=photos, steps=1).load_arrays(WEIGHTS)["detector/texture/kernel"]
    run = train(steps=2, resume=True)
    assert 0 < np.abs(run.load_arrays(WEIGHTS)["detector/texture/kernel"] - before).max() < 0.05
    assert glsnet_tf.detect(photos / "00.png", model="run")[0].score is not None


QUICK = {"detector": "features", "generator": "tables"}


def test_testing_a_finished_run_leaves_its_detector_alone(photos):
    glsnet_tf.make_pairs(photos, "lsb", "pairs", count=5, grey=True, seed=0)
    before = train(source="pairs", covers=photos, **QUICK)
    assert before.config["result"]["tested_on"] == "generated"
    Path("others").mkdir()
    for path in sorted(photos.iterdir())[:6]:
        Image.open(path).rotate(90).save(Path("others", path.name))
    glsnet_tf.make_pairs("others", "lsb", "in-colour")
    after = train(test="in-colour", resume=True)
    assert after.config["calibration"] == before.config["calibration"]
    assert after.read("features.npz") == before.read("features.npz")
    result = after.config["result"]
    assert (result["tested_on"], result["test_pairs"], "generated_auc" in result) == ("real", 6, False)
    assert result["auc"] > 0.9  # Made grey, the pairs would have lost their parity.


def test_a_test_never_holds_what_the_starting_run_learned_from(photos):
    choices = {"embedder": "lsbm", "covers": photos, "detector": "srnet-lite", "generator": "tables"}
    first = train("first", steps=1, **choices)
    second = glsnet_tf.train("second", init="first", options=TrainingOptions(steps=1, seed=1), **choices)
    tested = [{entry[0].path for entry in StoredSplit.load(run.folder).parts["test"]} for run in (first, second)]
    assert tested[1] < tested[0]


def test_folders_of_different_tools_are_each_imitated(photos):
    for name in ("lsb:1", "hill:1"):
        glsnet_tf.make_pairs(photos, name, name[:3], count=5, seed=0)
    run = train(source=["lsb", "hil"], pairs=4, covers=photos, **QUICK)
    methods = run.config["result"]["found"]["method"].split(" / ")
    assert sorted(methods) == ["HILL fits", "of the kind of LSB replacement"]
    assert glsnet_tf.detect(photos / "00.png", model="run")[0].score is not None


def test_a_spare_pair_stands_in_for_an_unreadable_one(photos):
    glsnet_tf.make_pairs(photos, "lsb", "pairs", count=6, seed=0)
    for path in sorted(Path("pairs/stego").iterdir())[:3]:
        path.write_bytes(path.read_bytes()[:200])
    assert train(source="pairs", pairs=3, covers=photos, **QUICK).config["result"]["real_pairs"] == 3


def test_choices_that_cannot_work_on_jpegs_are_refused_before_training(photos):
    with pytest.raises(StegoError, match="paper's generator changes pixels"):
        train(embedder="uerd:0.4", covers=photos, preset="paper")
    glsnet_tf.make_pairs(photos, "lsb", "lossless", count=3, seed=0)
    with pytest.raises(StegoError, match="Test on JPEG pairs"):
        train(embedder="uerd:0.4", covers=photos, test="lossless")
    assert not Path("run").exists()
