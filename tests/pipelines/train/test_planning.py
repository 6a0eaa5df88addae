"""Starting, replacing and resuming runs. Most use a stand-in for training, whose model is a few bytes."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import refused

import ganash_tf
import glsnet_tf
from ganash_tf import StegoError, TrainingOptions
from ganash_tf.baluja.recipes import Recipe, make_recipe
from ganash_tf.baluja.train import KIND
from pipelines.runs import run_folder, workspace
from pipelines.runs.run_folder import CHECKPOINT, CONFIG, WEIGHTS, Run
from pipelines.train.planning import open_job, plan_on_images

STORED = Path(__file__).parents[2] / "vectors" / "runs"
MODEL_FILES = (WEIGHTS, *KIND.model_files)


def pretend(data, steps, *, folder="run", stop=False, **options):
    """Write a model whose every file says `steps`. With `stop`, end as a kill before the first checkpoint would."""
    with open_job(KIND, folder, TrainingOptions(steps=steps, **options), {}) as job:
        plan = plan_on_images(job, job.recipe(Recipe, make_recipe), data)
        if not stop:
            (job.run.folder / CHECKPOINT).write_text("checkpoint")
            for name in MODEL_FILES:
                job.run.save(name, str(steps).encode())
            job.finish({"steps": steps})
        return plan


def models(folder="run"):
    """The steps of each model that the run can read with, newest first."""
    run = Run.open_model(folder, KIND.name)
    contents = [{int(model.read(name)) for name in MODEL_FILES} for model in (run, *run.earlier())]
    return [steps for (steps,) in contents]


def test_force_removes_only_our_files(photos):
    pretend(photos, 1)
    pretend((), 2, resume=True)
    theirs = [Path("run", name) for name in ("notes.txt", "mine.tflite", "tensorboard/mine", "stego-earlier/1/mine")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    pretend(photos, 3, force=True, stop=True)
    assert models() == [2, 1]
    pretend(photos, 3, force=True)
    assert models() == [3]
    assert [path.read_text() for path in theirs] == ["mine"] * 4


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("option", "after"), [("force", [3]), ("resume", [3, 2, 1])])
def test_a_kill_at_any_write_leaves_a_whole_model_and_the_command_can_be_repeated(photos, monkeypatch, option, after):
    pretend(photos, 1, folder="start")
    pretend((), 2, folder="start", resume=True)
    seen = []
    for moment in itertools.count():
        folder, calls = shutil.copytree("start", f"run{moment}"), itertools.count()

        def dying(call, calls=calls, moment=moment):
            def wrapped(*arguments, **options):
                if next(calls) >= moment:
                    raise Killed
                return call(*arguments, **options)

            return wrapped

        with monkeypatch.context() as patch:
            for module in (run_folder, workspace):
                patch.setattr(module, "write_bytes", dying(module.write_bytes))
            patch.setattr(workspace, "_remove", dying(workspace._remove))
            try:
                pretend(photos, 3, folder=folder, **{option: True})
                break
            except Killed:
                seen.append(models(folder))
        pretend(photos, 3, folder=folder, **{option: True})
        assert models(folder) == after
        assert not Path(folder, run_folder.NEXT).exists()
    assert [state for state, _ in itertools.groupby(seen)] == [[2, 1], after]


def test_a_resumed_hider_still_reveals_what_it_hid(photos, small):
    shutil.copytree(STORED / "baluja", "run")
    before = ganash_tf.reveal(STORED / "baluja.png", model="run")
    ganash_tf.train_baluja(photos, "run", options=TrainingOptions(steps=42, resume=True))
    assert np.array_equal(ganash_tf.reveal(STORED / "baluja.png", model="run"), before)
    hidden = ganash_tf.hide(small[..., 0], small[..., 1], model="run")
    assert np.array_equal(ganash_tf.reveal(hidden.stego, model="run"), hidden.revealed)
    with pytest.raises(StegoError, match="--model"):
        ganash_tf.reveal(hidden.stego, model=STORED / "baluja")


def test_a_run_that_is_training_is_locked(photos):
    pretend(photos, 1)
    with open_job(KIND, "run", TrainingOptions(resume=True), {}):
        for option in ("--resume", "--force"):
            assert "Another command is writing" in refused("train-baluja", "--data", photos, "-o", "run", option)
        assert models() == [1]


def test_resuming_works_from_elsewhere_and_holds_out_the_same_files(photos, monkeypatch):
    shutil.copytree(photos, "data")
    (held_out,) = pretend("data", 1).held_out.files
    held_out.rename("data/renamed.png")
    shutil.copy("data/renamed.png", "data/copy.png")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    plan = pretend((), 2, folder="../run", resume=True)
    assert [path.read_bytes() for path in plan.held_out.files] == [(photos / held_out.name).read_bytes()]
    assert {path.name for path in plan.training.files} == {path.name for path in photos.iterdir()} - {held_out.name}


def test_a_run_killed_before_its_first_checkpoint_resumes(photos):
    seed = pretend(photos, 5, stop=True, batch_size=3).seed
    plan = pretend((), 5, resume=True)
    assert (plan.seed, plan.recipe.batch_size, models()) == (seed, 3, [5])


def test_a_run_killed_before_it_stored_anything_resumes(photos):
    Path("run").mkdir()
    Path("run/.stego-lock").touch()
    pretend(photos, 5, resume=True)
    assert models() == [5]


def test_an_edited_config_can_be_resumed_and_a_broken_one_replaced(photos, caplog):
    pretend(photos, 1)
    path = Path("run", CONFIG)
    config = json.loads(path.read_text())
    config["recipe"]["rate"] = 0.5
    path.write_text(json.dumps(config))
    assert pretend((), 2, resume=True).recipe.rate == 0.5
    assert "was edited" in caplog.text
    assert models() == [2, 1]

    path.write_text(path.read_text().replace(",", "", 1))
    with pytest.raises(StegoError, match="--force"):
        pretend((), 3, resume=True)
    pretend(photos, 3, force=True)
    assert models() == [3]


def test_another_programs_config_is_not_a_run(photos):
    Path("run").mkdir()
    Path("run", CONFIG).write_text('{"kind": "baluja"}')
    with pytest.raises(StegoError, match="not a run"):
        pretend(photos, 1, force=True)
    assert [path.name for path in Path("run").iterdir()] == [CONFIG]


@pytest.mark.parametrize(
    ("train", "wrong"),
    [
        *((TrainingOptions, wrong) for wrong in ({"steps": "5"}, {"seed": 1.5}, {"batch_size": True}, {"force": "no"})),
        *((ganash_tf.train, wrong) for wrong in ({"data": 5}, {"output": None}, {"depth": "4"}, {"init": 1})),
        *((ganash_tf.train_baluja, wrong) for wrong in ({"options": {"steps": 1}}, {"grey": "no"}, {"preset": 1})),
        *((glsnet_tf.train, wrong) for wrong in ({"pairs": "5"}, {"covers": [1]}, {"false_alarms": "5%"})),
    ],
)
def test_a_wrong_type_is_named(photos, train, wrong):
    usual = {"data": photos, "output": "run"} if train in (ganash_tf.train, ganash_tf.train_baluja) else {}
    with pytest.raises(StegoError, match=f"`{next(iter(wrong))}` must be"):
        train(**usual | wrong)
    assert not any(Path().iterdir())


def test_numpy_numbers_can_be_stored(photos):
    pretend(photos, 1, seed=np.int64(7), minutes=np.float32(2))
    assert Run.open("run", KIND.name).config["training"]["seed"] == 7
