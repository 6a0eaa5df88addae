"""The runner and every preset, trained for real on tiny budgets."""

import csv
import itertools
import json
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import STEGO, random_bytes, refused, stego
from PIL import Image

import ganash_tf
from ganash_tf import StegoError, TrainingOptions
from ganash_tf.baluja import recipes as baluja_recipes
from ganash_tf.carriers.learned.model import DENSE_MODELS
from ganash_tf.gan.recipes import MIXES, make_recipe
from ganash_tf.gan.train import build_trainer
from pipelines.data import batches
from pipelines.runs.run_folder import CHECKPOINT, WEIGHTS, Run
from pipelines.train import backend


def log_of(folder):
    with open(Path(folder, "log.csv")) as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def grey_run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "grey"
    done = stego("train-ganash", "--data", photos, "-o", folder, "--grey", "--steps", 80, "--seed", 1, "--json")
    return folder, done


def test_a_trained_run_carries_messages(grey_run, small):
    folder, done = grey_run
    (device,) = done.stderr.decode().splitlines()
    assert device.startswith("Training GANash on ")
    assert json.loads(done.stdout)["held_out_wrong_bits"] == 0
    log = log_of(folder)
    assert np.mean([row["sample_bits"] for row in log[-4:]]) < np.mean([row["sample_bits"] for row in log[:2]])
    assert np.load(folder / WEIGHTS)["encoder/steering/kernel"].any()  # Only the critic moves it from zero.
    message = random_bytes(ganash_tf.capacity(small[..., 0], model=folder))
    assert ganash_tf.decode(ganash_tf.encode(small[..., 0], message, model=folder), model=folder) == message
    with pytest.raises(StegoError, match="grey model"):
        ganash_tf.encode(small, "x", model=folder)


def test_a_resumed_run_reads_the_messages_of_its_earlier_model(grey_run, small):
    shutil.copytree(grey_run[0], "run")
    hidden = ganash_tf.encode(small[..., 0], "old", model="run")
    # Swapping the decoder's two outputs changes what the resumed model reads.
    arrays, bias = dict(np.load(f"run/{CHECKPOINT}")), np.load(f"run/{WEIGHTS}")["decoder/output/bias"]
    (index,) = (int(key) for key, array in arrays.items() if np.array_equal(array, bias))
    np.savez(f"run/{CHECKPOINT}", **arrays | {str(key): arrays[str(key)][..., ::-1] for key in (index - 1, index)})
    ganash_tf.train([], "run", options=TrainingOptions(steps=81, resume=True))
    assert ganash_tf.decode(hidden, model="run") == b"old"
    shutil.rmtree("run/stego-earlier")
    with pytest.raises(ganash_tf.NoMessageError):
        ganash_tf.decode(hidden, model="run")


def test_a_run_folder_holds_plain_data(grey_run):
    folder = grey_run[0]
    assert {path.name for path in folder.iterdir()} == {
        *("config.json", "weights.npz", "checkpoint.npz", "encoder.tflite", "decoder.tflite"),
        *("stego-split.json", "log.csv", "curves.png", "tensorboard"),
    }
    assert {name.split("/")[0] for name in np.load(folder / WEIGHTS)} == {"encoder", "decoder", "critic"}
    assert b"sample_bits" in next((folder / "tensorboard").iterdir()).read_bytes()
    assert log_of(folder)[-1]["step"] == 80


def test_runs_are_not_lost_or_mixed_up(grey_run, photos, cover):
    shutil.copytree(grey_run[0], "run")
    assert "--resume" in refused("train-ganash", "--data", photos, "-o", "run")
    assert "started with depth 2" in refused("train-ganash", "-o", "run", "--resume", "--depth", 1)
    assert "is a ganash run" in refused("train-baluja", "--data", photos, "-o", "run", "--force")
    assert "not a run" in refused("train-ganash", "--data", photos, "-o", ".", "--force")
    Path("empty").mkdir()
    assert "no images" in refused("train-ganash", "--data", "empty", "-o", "run", "--force")
    Path("run/decoder.tflite").write_bytes(b"junk")
    assert "damaged" in refused("decode", "--image", cover, "--model", "run")
    Path("run/config.json").write_text("[]")
    assert "damaged" in refused("decode", "--image", cover, "--model", "run")


def test_one_step_from_another_depth_keeps_its_hidden_layers_and_is_refused(photos, small):
    source = ganash_tf.gan.model.MODELS.folders[1]
    run = ganash_tf.train(photos, "run", depth=5, critic_weight=0, init=source, options=TrainingOptions(steps=1))
    old, new = np.load(source / WEIGHTS), run.load_arrays(WEIGHTS)
    assert np.allclose(old["encoder/hidden2/kernel"], new["encoder/hidden2/kernel"], atol=0.01)
    assert new["decoder/output/kernel"].shape[-1] == 5
    with pytest.raises(StegoError, match="could not hide"):
        ganash_tf.encode(small, "x", "out.png", model="run")
    assert not Path("out.png").exists()


@pytest.mark.parametrize("preset", ["table-1", "steganogan"])
def test_baseline_presets_learn_and_export(small, preset):
    Image.fromarray(small[:40, :40]).save("one.png")
    run = ganash_tf.train(".", "run", preset=preset, depth=3, options=TrainingOptions(steps=150, seed=0))
    psnrs = [row["psnr"] for row in log_of("run")]
    assert np.mean(psnrs[-20:]) > np.mean(psnrs[:20]) + 0.1
    (model,) = DENSE_MODELS.select("run").models
    signs = np.ones((*small.shape[:2], 3), np.float32)
    assert model.logits(model.encode(small, signs)).shape == signs.shape
    with pytest.raises(StegoError, match="could not hide"):
        ganash_tf.encode(small, "x", model="run")
    clipped = np.abs(run.load_arrays(WEIGHTS)["critic/norm1/gamma"]).max() <= 0.1001
    assert clipped == (preset == "steganogan")


def test_the_critic_moves_only_the_encoders_corrections(photo):
    def encoder_after_two_steps(weight):
        import keras

        keras.utils.set_random_seed(0)
        trainer = build_trainer(replace(make_recipe(channels=1, critic_weight=weight), crop=12, encoder_width=8), 0)
        trainer.progress.assign(0.5)
        for _ in range(2):  # The critic starts by scoring everything alike.
            trainer.train_step(photo[100:148, 200:212, 1:].reshape(4, 12, 12, 2))
        return [trainer.encoder.get_layer(name).get_weights()[0] for name in ("mixture", "steering")]

    without, with_critic = encoder_after_two_steps(0), encoder_after_two_steps(1)
    assert np.allclose(without[0], with_critic[0], atol=1e-4)
    assert (without[1].any(), with_critic[1].any()) == (False, True)


@pytest.mark.parametrize(("channels", "depth"), MIXES)
def test_no_mix_of_channels_needs_smaller_changes(channels, depth):
    changes = np.array(list(itertools.product(range(-2, 3), repeat=channels)))

    def cost(mix):
        return sum((changes**2).sum(1)[changes @ mix % 2**depth == value].min(initial=99) for value in range(2**depth))

    rivals = itertools.combinations_with_replacement(range(1, 2 ** (depth - 1) + 1), channels)
    assert cost(MIXES[channels, depth]) == min(map(cost, rivals))


@pytest.fixture
def tiny_baluja(monkeypatch):
    for name, recipe in baluja_recipes.PRESETS.items():
        tiny = recipe | {"width": 8, "crop": 16, "prep_stages": 1, "hiding_stages": 1, "reveal_stages": 1}
        monkeypatch.setitem(baluja_recipes.PRESETS, name, tiny)


def test_baluja_is_repeatable_and_its_images_need_their_own_run(tiny_baluja, photos, small):
    first, again, other = (
        ganash_tf.train_baluja(photos, name, options=TrainingOptions(steps=20, seed=seed)).load_arrays(WEIGHTS)
        for name, seed in (("first", 0), ("again", 0), ("other", 1))
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["reveal/linear/kernel"], other["reveal/linear/kernel"])
    hidden = ganash_tf.hide(small, small[::-1], model="first")
    assert np.array_equal(ganash_tf.reveal(hidden.stego, model="again"), hidden.revealed)
    for model in (None, "other"):
        with pytest.raises(StegoError, match="--model"):
            ganash_tf.reveal(hidden.stego, model=model)


def test_several_steps_in_one_call_train_as_single_steps_do(tiny_baluja, photos, monkeypatch):
    options = TrainingOptions(steps=10, seed=0)
    single = ganash_tf.train_baluja(photos, "single", preset="paper", options=options)
    monkeypatch.setattr("ganash_tf.baluja.losses.BalujaTrainer.steps_per_call", 4)
    fused = ganash_tf.train_baluja(photos, "fused", preset="paper", options=options)
    assert [row["step"] for row in log_of("fused")] == [4, 8, 10]
    for name, weights in single.load_arrays(WEIGHTS).items():
        np.testing.assert_allclose(fused.load_arrays(WEIGHTS)[name], weights, atol=1e-5)


def test_a_longer_budget_revives_the_rate_and_does_not_rewind_the_losses(tiny_baluja, photos, monkeypatch):
    def report(trainer, _):
        return {"cover_psnr": trainer.progress + 0, "secret_psnr": trainer.progress - trainer.rate_lag}

    backend.start()
    monkeypatch.setattr("ganash_tf.baluja.losses.BalujaTrainer.train_step", report)
    for options in (TrainingOptions(steps=2), TrainingOptions(steps=8, resume=True)):
        ganash_tf.train_baluja(photos, "run", preset="paper", options=options)
    assert [row["cover_psnr"] for row in log_of("run")] == [0, 0.5, *[1] * 6]
    assert [row["secret_psnr"] for row in log_of("run")] == [0, 0.5, *(step / 8 for step in range(2, 8))]


def test_a_budget_in_minutes_ends_the_run(tiny_baluja, photos):
    result = ganash_tf.train_baluja(photos, "run", options=TrainingOptions(minutes=0.01, steps=10**9)).config["result"]
    assert result["seconds"] >= 0.6
    assert result["steps"] == log_of("run")[-1]["step"]


def test_baluja_paper_preset_learns_and_exports(tiny_baluja, photos, small):
    ganash_tf.train_baluja(photos, "run", preset="paper", grey=True, options=TrainingOptions(steps=200, seed=0))
    psnrs = [row["cover_psnr"] for row in log_of("run")]
    assert np.mean(psnrs[-20:]) > np.mean(psnrs[:20]) + 3
    model = ganash_tf.baluja.model.MODELS.select("run").models[0]
    assert model.reveal(model.hide(small[:-1, :, :1], small[1:, :, 1:2])).shape == (95, 128, 1)


def test_baluja_plain_preset_learns_a_change_that_depends_on_the_secret(tiny_baluja, photos, small):
    ganash_tf.train_baluja(photos, "run", preset="plain", grey=True, options=TrainingOptions(steps=200, seed=0))
    psnrs = [row["secret_psnr"] for row in log_of("run")]
    assert np.mean(psnrs[-3:]) > psnrs[0] + 3
    model = ganash_tf.baluja.model.MODELS.select("run").models[0]
    cover, secret = small[:-1, :, :1], small[1:, :, 1:2]
    busy, flat = (np.abs(model.hide(cover, one).astype(int) - cover).mean() for one in (secret, 0 * secret + 128))
    assert busy > flat


def test_baluja_paper_preset_has_the_originals_size():
    from ganash_tf.baluja.networks import build_networks

    for network in build_networks(baluja_recipes.make_recipe("paper")).values():
        stages = [(layer.kernel_size[0], layer.filters) for layer in network.layers if layer.name.startswith("stage")]
        assert sorted(stages) == [(3, 50)] * 5 + [(4, 50)] * 5 + [(5, 50)] * 5


def test_divergence_keeps_the_last_good_checkpoint(tiny_baluja, photos, monkeypatch):
    from pipelines.train import loop

    real = backend.current().batches

    def poisoned(*arguments):
        for step, batch in enumerate(real(*arguments)):
            yield np.asarray(batch, np.float32) * (np.nan if step == 5 else 1)

    with monkeypatch.context() as patch:
        patch.setattr(backend.current(), "batches", poisoned)
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(StegoError, match=r"diverged at step 6.* step 5 is intact"):
            ganash_tf.train_baluja(photos, "run", options=TrainingOptions(steps=10))
    run = ganash_tf.train_baluja([], "run", options=TrainingOptions(resume=True))
    assert [row["step"] for row in log_of("run")] == list(range(1, 11))
    assert all(np.isfinite(array).all() for array in run.load_arrays(WEIGHTS).values())


def test_ctrl_c_saves_a_checkpoint_that_resumes(photos):
    arguments = [
        "train-ganash",
        "--data",
        str(photos),
        "-o",
        "run",
        "--grey",
        "--steps",
        "20000",
        "--critic-weight",
        "0",
    ]
    process = subprocess.Popen([*STEGO, *arguments], stderr=subprocess.PIPE)
    while process.poll() is None and not any(path.stat().st_size > 200 for path in Path().glob("run/tensorboard/*")):
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert b"--resume" in process.communicate()[1]
    step = int(Run.open("run", "ganash").load_arrays(CHECKPOINT)["step"])
    assert step > 0
    done = stego("train-ganash", "-o", "run", "--resume", "--steps", step + 3)
    assert f"Resuming from step {step}".encode() in done.stderr
    assert log_of("run")[-1]["step"] == step + 3


@pytest.mark.parametrize("source", ["tf.data", "arrays"])
def test_untidy_folders_train_and_name_what_they_skip(small, caplog, source):
    from pipelines.data.datasets import image_files

    Path("in/deep").mkdir(parents=True)
    Image.fromarray(np.full((300, 200), 10, np.uint8)).save("in/grey.PGM")
    Image.fromarray(np.full((90, 400, 3), 20, np.uint8)).save("in/deep/wide.PNG")
    Image.fromarray(small[:8, :8]).save("in/tiny.png")
    Path("in/cut.png").write_bytes(Path("in/tiny.png").read_bytes()[:80])
    Path("in/.DS_Store").write_bytes(b"junk")
    cropper = batches.Cropper(image_files("in"), 12, 3)
    if source == "arrays":
        stream = batches.array_batches(cropper, 64, 0)
    else:
        stream = backend.current().batches(cropper, 64, 0, TrainingOptions(coworkers=2, buffer=2))
    batch = np.asarray(next(stream))
    assert (batch.shape, set(np.unique(batch))) == ((64, 12, 12, 3), {10, 20})
    assert len(cropper.skipped) == 2
    assert "cut.png" in caplog.text
    assert "tiny.png" in caplog.text
