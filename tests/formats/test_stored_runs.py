"""Trained runs of every version keep working, and the shipped readers stay as they are."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from reference import FOLDER, VECTORS

import ganash_tf
import glsnet_tf
from ganash_tf.shipped import SHIPPED_FOLDER
from glsnet_tf.fewshot.model import Detector
from pipelines.io import images, jpeg
from pipelines.runs.run_folder import Run

SECOND = FOLDER / "runs-2"


@pytest.mark.parametrize("name", VECTORS["frozen"])
def test_the_readers_weights_are_frozen(name):
    arrays = np.load(SHIPPED_FOLDER / name / "weights.npz")
    content = b"".join(arrays[key].tobytes() for key in sorted(arrays) if key.startswith(("decoder/", "reveal/")))
    assert hashlib.sha256(content).hexdigest() == VECTORS["frozen"][name]


def test_version_1_runs_give_what_they_gave():
    stored = FOLDER / "runs"
    assert ganash_tf.decode(stored / "ganash.png", model=stored / "ganash") == b"Made with a run."
    expected = np.asarray(Image.open(stored / "baluja-revealed.png")).astype(int)
    assert np.abs(ganash_tf.reveal(stored / "baluja.png", model=stored / "baluja") - expected).max() <= 1
    for name, score in VECTORS["scores"].items():
        assert glsnet_tf.detect(FOLDER / name, model=stored / "glsnet")[0].score == pytest.approx(score, abs=0.005)


def test_a_version_1_run_resumes(photos):
    before = np.load(shutil.copytree(FOLDER / "runs" / "baluja", "run") + "/weights.npz")["reveal/linear/kernel"]
    run = ganash_tf.train_baluja(photos, "run", options=ganash_tf.TrainingOptions(steps=41, resume=True))
    after = run.load_arrays("weights.npz")["reveal/linear/kernel"]
    assert run.config["result"]["steps"] == 41
    assert 0 < np.abs(after - before).max() < 0.001


def test_a_version_0_run_without_checksums_still_opens():
    config = Path(shutil.copytree(FOLDER / "runs" / "ganash", "run"), "config.json")
    old = json.loads(config.read_text()) | {"version": 0}
    del old["sha256"]
    config.write_text(json.dumps(old))
    assert ganash_tf.decode(FOLDER / "runs" / "ganash.png", model="run") == b"Made with a run."


def test_a_version_1_run_that_changed_every_pixel_is_still_read():
    assert ganash_tf.decode(FOLDER / "runs" / "dense.png", model=FOLDER / "runs" / "dense") == b"Made with a dense run."


@pytest.mark.parametrize("name", ["balanced", "paper"])
def test_version_2_hiders_read_and_write(name, small):
    assert ganash_tf.decode(SECOND / f"{name}.png", model=SECOND / name) == b"Made with a run."
    stego = ganash_tf.encode(small if name == "paper" else small[..., 1], b"again", model=SECOND / name)
    assert ganash_tf.decode(stego, model=SECOND / name) == b"again"


@pytest.mark.parametrize("name", ["plain", "plain-earlier"])
def test_a_resumed_version_2_run_reveals_with_each_of_its_models(name):
    expected = np.asarray(Image.open(SECOND / f"{name}-revealed.png")).astype(int)
    assert np.abs(ganash_tf.reveal(SECOND / f"{name}.png", model=SECOND / "plain") - expected).max() <= 1


@pytest.mark.parametrize(("name", "scores"), json.loads((SECOND / "vectors.json").read_text())["scores"].items())
def test_version_2_detectors_give_their_scores(name, scores):
    detector = Detector(Run.open_model(SECOND / name, "glsnet"))
    for file, score in scores.items():
        image = jpeg.read(FOLDER / file) if detector.takes_jpeg else images.load(FOLDER / file).pixels
        assert detector.judge(image).score == pytest.approx(score, abs=0.005)


def test_a_version_2_run_resumes(photos):
    before = np.load(shutil.copytree(SECOND / "balanced", "run") + "/weights.npz")["encoder/hidden2/kernel"]
    run = ganash_tf.train(photos, "run", options=ganash_tf.TrainingOptions(steps=408, resume=True))
    assert 0 < np.abs(run.load_arrays("weights.npz")["encoder/hidden2/kernel"] - before).max() < 0.01
    assert ganash_tf.decode(SECOND / "balanced.png", model="run") == b"Made with a run."
