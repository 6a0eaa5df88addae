"""Starting Keras under other settings than ours, and its PyTorch backend."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import capped, refused, stego

import ganash_tf
import glsnet_tf
from ganash_tf import StegoError, TrainingOptions
from pipelines.train import backend


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_torch_trains_and_tensorflow_then_exports_the_same_weights(photos):
    arguments = ["--embedder", "lsb", "--covers", photos, "--pairs", 2, "--steps", 3, "--batch-size", 4, "-o", "run"]
    done = stego("train-glsnet", *arguments, "--json", env={"KERAS_BACKEND": "torch"})
    assert json.loads(done.stdout)["device"].endswith("on torch")
    with pytest.raises(StegoError, match="--resume on the TensorFlow backend"):
        glsnet_tf.detect(photos / "00.png", model="run")
    before = [dict(np.load(f"{folder}/weights.npz")) for folder in ("run", "run/generator")]

    run = glsnet_tf.train("run", options=TrainingOptions(resume=True))
    np.testing.assert_equal([dict(np.load(f"{folder}/weights.npz")) for folder in ("run", "run/generator")], before)
    assert (run.config["result"]["steps"], run.config["result"]["tested_on"]) == (3, "real")
    assert 0 <= glsnet_tf.detect(photos / "00.png", model="run")[0].score <= 1


def keras_home(settings):
    Path("home").mkdir()
    Path("home/keras.json").write_text(json.dumps(settings))
    return {"KERAS_HOME": "home", "KERAS_BACKEND": ""}


def test_a_users_keras_settings_are_passed_over(photos):
    theirs = {"backend": "jax", "floatx": "float16", "epsilon": 0.1, "image_data_format": "channels_first"}
    arguments = ["--data", photos, "-o", "run", "--preset", "table-1", "--steps", 1, "--json"]
    assert json.loads(stego("train-ganash", *arguments, env=keras_home(theirs)).stdout)["steps"] == 1
    assert {array.dtype.name for array in np.load("run/weights.npz").values()} == {"float32"}
    assert json.loads(Path("home/keras.json").read_text()) == theirs


def test_what_stops_keras_from_starting_is_named(photos):
    command = ["train-baluja", "--data", photos, "-o", "run"]
    assert "keras.json" in refused(*command, env=keras_home({"floatx": "float8"}))
    assert "KERAS_BACKEND" in refused(*command, env={"KERAS_BACKEND": "numpy"})
    assert "ulimit -d" in refused(*command, **capped(400))


def test_a_device_out_of_memory_names_the_way_out(photos, monkeypatch):
    backend.start()
    import tensorflow as tf

    def exhaust(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(backend.current(), "compiled", lambda *_, **__: exhaust)
    with pytest.raises(StegoError, match=r"Out of memory.*--batch-size"):
        ganash_tf.train(photos, "run", grey=True)
