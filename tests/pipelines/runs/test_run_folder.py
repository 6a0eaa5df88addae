"""Run folders from someone else: damaged, oversized or hostile."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import capped, refused

import ganash_tf
import glsnet_tf
from ganash_tf import StegoError, TrainingOptions
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.runs import config, run_folder
from pipelines.runs.run_folder import Run

SOURCES = {
    "ganash": SHIPPED_FOLDER / "colour",
    "baluja": SHIPPED_FOLDER / "baluja-colour",
    "glsnet": Path(__file__).parents[2] / "vectors" / "runs" / "glsnet",
}
NEEDED = {
    "ganash": ["config.json", "encoder.tflite", "decoder.tflite"],
    "baluja": ["config.json", "hide.tflite", "reveal.tflite", "weights.npz"],
    "glsnet": ["config.json", "detector.tflite", "head.npz"],
}


def copy_of(kind):
    return Run.open(shutil.copytree(SOURCES[kind], "run"), kind)


def use(kind, image):
    if kind == "glsnet":
        return glsnet_tf.detect(image[..., 1], model="run")
    return ganash_tf.hide(image, image, model="run") if kind == "baluja" else ganash_tf.encode(image, "x", model="run")


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in NEEDED for name in NEEDED[kind]])
@pytest.mark.parametrize("damage", ["missing", "empty", "half", "one bit"])
def test_any_damage_is_named(small, kind, name, damage):
    path = copy_of(kind).folder / name
    content = bytearray(path.read_bytes())
    content[content.index(b'"channels": ') + 12 if name == "config.json" else len(content) // 2] ^= 2
    path.unlink()
    if damage != "missing":
        path.write_bytes(content[: {"empty": 0, "half": len(content) // 2, "one bit": None}[damage]])
    with pytest.raises(StegoError, match=rf"{name} is missing or damaged|has no {name}"):
        use(kind, small)


def test_a_config_saved_on_windows_is_not_damaged(small):
    path = copy_of("ganash").folder / run_folder.CONFIG
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), encoding="utf-8-sig", newline="\r\n")
    assert ganash_tf.decode(use("ganash", small), model="run") == b"x"


@pytest.mark.parametrize(
    ("kind", "section", "values"),
    [
        ("ganash", "recipe", {"depth": 60}),
        ("ganash", "recipe", {"encoder_radius": 10**6}),
        ("ganash", "recipe", {"depth": 3}),
        ("baluja", "recipe", {"channels": "3"}),
        ("baluja", "recipe", {"preset": []}),
        ("glsnet", "recipe", {"texture": False}),
        ("glsnet", "calibration", {"threshold": "high"}),
        ("glsnet", "calibration", {"least_traits": [1, 2, 3]}),
    ],
)
def test_impossible_values_are_damage_even_with_a_right_checksum(small, kind, section, values):
    run = copy_of(kind)
    run.config[section].update(values)
    run.save_config()
    with pytest.raises(StegoError, match="damaged"):
        use(kind, small)


def test_a_newer_run_asks_for_an_upgrade():
    Path(run_folder.CONFIG).write_text(json.dumps({"version": config.VERSION + 1}))
    with pytest.raises(StegoError, match="Upgrade"):
        Run.open(".", "ganash")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("wrapped", [False, True])
def test_pickles_are_never_loaded(small, wrapped):
    path = copy_of("baluja").folder / run_folder.WEIGHTS
    np.savez(path, trap=np.array([Trap()])) if wrapped else path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(StegoError, match="damaged"):
        use("baluja", small)
    assert not Path("ran").exists()


def test_resuming_never_writes_through_a_link(photos):
    run = ganash_tf.train(photos, "run", grey=True, preset="table-1", options=TrainingOptions(steps=1))
    Path("precious").write_text("mine")
    (run.folder / run_folder.CURVES).unlink()
    (run.folder / run_folder.CURVES).symlink_to(Path("precious").absolute())
    with pytest.raises(StegoError, match="is a link"):
        ganash_tf.train([], "run", options=TrainingOptions(steps=2, resume=True))
    assert Path("precious").read_text() == "mine"


@pytest.mark.parametrize("name", ["config.json", "reveal.tflite", "weights.npz", "unpacked"])
def test_oversized_files_are_refused_under_a_memory_cap(cover, name):
    folder = copy_of("baluja").folder
    if name == "unpacked":
        with zipfile.ZipFile(folder / run_folder.WEIGHTS, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("zeros.npy", bytes(run_folder.MAX_FILE_BYTES + 1))
    else:
        os.truncate(folder / name, 2**32)
    assert "over the limit" in refused("hide", "--image", cover, "--secret", cover, "--model", "run", **capped(256))


def test_a_pipe_in_place_of_a_file_does_not_hang(small):
    path = copy_of("ganash").folder / "decoder.tflite"
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(StegoError, match="damaged"):
        use("ganash", small)


def test_a_network_with_no_room_to_load_is_not_called_damaged(small, monkeypatch):
    def fail(*_):
        raise RuntimeError("XNNPack delegate failed to reshape runtime")

    copy_of("ganash")
    monkeypatch.setattr("pipelines.runs.inference._Session.resize", fail)
    for limited, error in ((True, MemoryError), (False, StegoError)):
        monkeypatch.setattr("pipelines.memory._is_limited", lambda limited=limited: limited)
        with pytest.raises(error):
            use("ganash", small)
