"""`train-glsnet`: who may see what, and what a run reports."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import stego
from PIL import Image

import glsnet_tf
from ganash_tf import StegoError, TrainingOptions
from glsnet_tf.fewshot import recipes
from glsnet_tf.fewshot.split import Request, draw, restore, with_stegos
from pipelines.io import images
from pipelines.runs.run_folder import WEIGHTS, Run


def split_of(*, pairs=None, sources=(), embedder=None, covers=(), test=(), generates=True):
    request = Request(pairs, list(map(str, sources)), embedder, list(map(str, covers)), list(map(str, test)))
    scratch = Path(f"scratch{len(list(Path().glob('scratch*')))}")
    scratch.mkdir()
    return with_stegos(draw(request, generates=generates, seed=0, scratch=scratch), embedder, 0, scratch)


@pytest.fixture
def pairs(photos):
    glsnet_tf.make_pairs(photos, "lsbm", "pairs", grey=True, count=8, seed=0)
    return "pairs"


def test_the_bare_command_learns_from_samples_and_its_run_detects(small):
    done = stego("train-glsnet", "--steps", 96, "--seed", 0, "--json")
    assert b"stego data fetch bossbase" in done.stderr
    result = json.loads(done.stdout)
    assert (result["real_pairs"], result["tested_on"], result["learned"]) == (5, "real", True)
    assert result["accuracy_interval"][0] < result["accuracy"] <= result["accuracy_interval"][1]
    assert result["accuracy"] == pytest.approx(1 - (result["false_alarms"] + result["misses"]) / 2, abs=1e-3)
    assert {"curves.png", "roc.png", "residuals.png"} <= {path.name for path in Path("glsnet-run").iterdir()}
    grey = np.asarray(Image.fromarray(small).convert("L"))
    hidden = glsnet_tf.embedders.make_embedder("baluja")(grey, np.random.default_rng(0))
    clean, dirty, colour = glsnet_tf.detect([grey, hidden, small], model="glsnet-run")
    assert clean.score < dirty.score
    assert (dirty.stego, colour.familiar) == (True, False)


def test_only_the_chosen_pairs_inform_the_run(pairs, photos, caplog):
    """Spoiling every other stego changes the test figures, and nothing else."""
    chosen = {case.stego.name for case in split_of(pairs=2, sources=[pairs], covers=[photos]).real}
    shutil.copytree(pairs, "spoilt")
    for path in Path("spoilt/stego").iterdir():
        if path.name not in chosen:
            nearly_clean = np.array(Image.open(Path("spoilt/cover", path.name)))
            nearly_clean[0, 0] ^= 1
            Image.fromarray(nearly_clean).save(path)
    first, second = (
        glsnet_tf.train(
            f"{source}-run", pairs=2, source=source, covers=photos, options=TrainingOptions(steps=12, seed=0)
        )
        for source in (pairs, "spoilt")
    )
    for name in (WEIGHTS, "head.npz", f"generator/{WEIGHTS}"):
        ours, theirs = first.load_arrays(name), second.load_arrays(name)
        assert all(np.array_equal(ours[key], theirs[key]) for key in ours)
    assert first.config["calibration"] == second.config["calibration"]
    assert (second.config["result"]["accuracy"], second.config["result"]["learned"]) == (0.5, False)
    assert "did not learn" in glsnet_tf.summary(second)
    glsnet_tf.detect(photos / "00.png", model=second.folder)
    assert "spoilt-run did not learn" in caplog.text


def test_colour_pairs_of_mixed_sizes_without_test_pairs_are_labelled_generated_and_resume(photo, photos):
    Path("mine").mkdir()
    Image.fromarray(photo[:70, :50][::-1]).save("mine/a.png")
    Image.fromarray(photo[100:200, 300:433][::-1]).save("mine/b.png")
    glsnet_tf.make_pairs("mine", "lsb", "pairs")
    run = glsnet_tf.train(source="pairs", covers=photos, generator="cnn", bitmix=True, options=TrainingOptions(steps=3))
    result = run.config["result"]
    assert (run.config["recipe"]["channels"], result["real_pairs"], result["accuracy"]) == (3, 2, None)
    assert 0 <= result["generated_accuracy"] <= 1
    assert "not real accuracy" in glsnet_tf.summary(run)
    assert not result["learned"]
    assert "Use it" not in glsnet_tf.summary(run)

    generator = Path("glsnet-run/generator", WEIGHTS).read_bytes()
    assert glsnet_tf.train(options=TrainingOptions(steps=5, resume=True)).config["result"]["steps"] == 5
    assert Path("glsnet-run/generator", WEIGHTS).read_bytes() == generator
    with pytest.raises(StegoError, match="started with generator cnn"):
        glsnet_tf.train(generator="fc", options=TrainingOptions(resume=True))


def test_the_paper_preset_runs(pairs, photos, monkeypatch):
    monkeypatch.setitem(recipes.PRESETS, "paper", recipes.Recipe("paper", "srnet", 32, 2, 2))
    monkeypatch.setattr("glsnet_tf.fewshot.losses._SETTLING_PIXELS", 0)
    monkeypatch.setattr("pipelines.data.batches._MOST_SHUFFLED_CROPS", 8)
    run = glsnet_tf.train(pairs=1, source=pairs, covers=photos, preset="paper", options=TrainingOptions(steps=2))
    assert "generator/layer12_2/kernel" in run.load_arrays(f"generator/{WEIGHTS}")
    assert run.config["result"]["test_pairs"] == 7


def test_without_a_generator_only_real_pairs_train(pairs):
    run = glsnet_tf.train(pairs=3, source=pairs, generator="none", options=TrainingOptions(steps=2))
    assert [run.config["result"][name] for name in ("real_pairs", "pool_covers", "test_pairs")] == [3, 0, 5]
    assert not Path("glsnet-run/generator").exists()


@pytest.mark.parametrize("own_pairs", [False, True])
def test_no_source_image_plays_two_parts(photos, pairs, own_pairs):
    Path("copies").mkdir()
    for path in sorted(photos.iterdir())[:4]:
        Image.open(path).resize((80, 80)).save(f"copies/{path.stem}.jpg", quality=90)
    given = {"sources": [pairs]} if own_pairs else {"embedder": "lsb"}
    found = split_of(pairs=3, covers=[photos], test=["copies"], **given)
    names = [case.cover.stem for case in found.real + found.pool + found.validation + found.test]
    assert len(found.real) == 3
    assert len(names) == len(set(names)) > 20


def test_a_split_pairs_folder_keeps_its_test_part(photos):
    glsnet_tf.make_pairs(photos, "lsb", "split", count=9, split=4)
    found = split_of(sources=["split"], generates=False)
    assert [case.cover.parts[1] for case in found.real + found.test] == ["train"] * 4 + ["test"] * 5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda cover: cover, "identical"),
        (lambda cover: 255 - cover, "different pictures"),
        (lambda cover: cover[1:], "differ in size"),
    ],
)
@pytest.mark.parametrize("option", ["source", "test"])
def test_bad_pairs_are_refused_with_the_cause(pairs, photos, spoil, cause, option):
    for path in Path("pairs/cover").iterdir():
        Image.fromarray(spoil(images.load(path).to_array())).save(f"pairs/stego/{path.name}")
    with pytest.raises(StegoError, match=cause):
        glsnet_tf.train(**{option: pairs}, covers=photos, pairs=1)
    assert not Path("glsnet-run").exists()


def test_too_little_data_is_refused(pairs, photos):
    with pytest.raises(StegoError, match="there are 8 pairs"):
        split_of(pairs=9, sources=[pairs], covers=[photos])
    with pytest.raises(StegoError, match="covers are left"):
        split_of(pairs=20, embedder="lsb", covers=[photos])
    with pytest.raises(StegoError, match="not a pairs folder"):
        split_of(sources=[photos])


def test_a_resumed_run_keeps_its_split_and_its_model_until_the_new_one_is_whole(photos, photo, monkeypatch):
    shutil.copytree(photos, "covers")
    seen, real_score = [], glsnet_tf.fewshot.scoring.score

    def score(run, fitted, split, synthesiser):
        seen.append([[case.cover.name for case in part] for part in (split.real, split.pool, split.test)])
        if len(seen) == 2:
            raise KeyboardInterrupt
        return real_score(run, fitted, split, synthesiser)

    monkeypatch.setattr("glsnet_tf.fewshot.scoring.score", score)
    glsnet_tf.train("run", pairs=2, embedder="lsb", covers="covers", options=TrainingOptions(steps=2, batch_size=4))
    before = glsnet_tf.detect(photos / "00.png", model="run")
    Image.fromarray(photo[::4, ::4]).save("covers/0-added.png")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(KeyboardInterrupt):
        glsnet_tf.train("../run", options=TrainingOptions(steps=4, resume=True))
    assert glsnet_tf.detect(photos / "00.png", model="../run") == before

    # Of the images that --test names now, only those count that training never saw.
    run = glsnet_tf.train("../run", test="../covers", options=TrainingOptions(resume=True))
    assert seen[1] == seen[0]
    assert (seen[2][:2], set(seen[2][2])) == (seen[0][:2], {*seen[0][2], "0-added.png"})
    assert (run.folder, run.config["result"]["steps"], run.config["recipe"]["batch_size"]) == (Path("../run"), 4, 4)
    assert not Path("../run/stego-next").exists()


def test_a_split_of_sample_photos_is_found_again(pairs):
    request, (first, second) = Request(None, [pairs], None, [], []), (Path("first"), Path("second"))
    first.mkdir()
    second.mkdir()
    drawn = draw(request, generates=True, seed=0, scratch=first)
    found = restore(drawn.stored(), request, second)
    assert (found.real, found.test) == (drawn.real, drawn.test)
    assert [case.cover.read_bytes() for case in found.pool] == [case.cover.read_bytes() for case in drawn.pool]


def test_a_stored_run_that_never_met_real_stegos_is_not_recommended(small, caplog):
    folder = Path(__file__).parents[2] / "vectors" / "runs" / "glsnet"
    assert "Use it" not in glsnet_tf.summary(Run.open(folder, "glsnet"))
    glsnet_tf.detect(small)
    assert not caplog.text
    glsnet_tf.detect(small, model=folder)
    assert "never tested on unseen real stegos" in caplog.text
