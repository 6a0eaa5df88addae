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
from glsnet_tf.fewshot.train import STARTS
from pipelines.runs.run_folder import WEIGHTS, Run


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

    name = next(Path("pairs/stego").iterdir()).name
    Image.open(photos / "00.png").save("other-quality.jpg", quality=60)
    suspects = [f"pairs/cover/{name}", f"pairs/stego/{name}", "other-quality.jpg", photos / "00.png"]
    clean, hidden, other, lossless = glsnet_tf.detect(suspects, model="run")
    assert clean.score < 0.5 < hidden.score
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
    assert train(steps=20, resume=True).config["calibration"] == run.config["calibration"]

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


def test_a_network_starts_from_the_shipped_start_or_from_init(photos):
    def kernel(run):
        return run.load_arrays(WEIGHTS)["detector/hidden/kernel"]

    choices = {"embedder": "hill:1", "covers": photos, "detector": "srnet-lite", "generator": "tables", "steps": 1}
    first = train("first", **choices)
    assert np.abs(kernel(first) - kernel(Run.open(STARTS / "start-colour", "glsnet"))).max() < 0.01
    first.save_arrays(WEIGHTS, first.load_arrays(WEIGHTS) | {"detector/hidden/kernel": -kernel(first)})
    first.save_config()
    assert np.abs(kernel(train("second", init="first", **choices)) - kernel(first)).max() < 0.01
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
