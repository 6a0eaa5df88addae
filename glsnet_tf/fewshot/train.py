"""`train`: from a few real pairs and many clean images to a detector."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.fewshot import fitting, head, scoring
from glsnet_tf.fewshot.recipes import LARGEST_REACH, SIDE_MULTIPLE, TILE, Recipe, make_recipe
from glsnet_tf.fewshot.split import Case, Request, Split, default_covers, draw, restore, with_stegos
from glsnet_tf.fewshot.synthesis import PairCropper, Synthesiser, with_stored_stegos
from pipelines.data.datasets import source_names
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.measure.metrics import absolute_difference
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run, export_name
from pipelines.runs.stored_split import StoredSplit
from pipelines.runs.workspace import Kind
from pipelines.terminal import notices
from pipelines.train import backend, replicas
from pipelines.train.options import TrainingOptions, typed
from pipelines.train.planning import Data, Job, Plan, chosen, open_job

_GENERATOR = "generator"
KIND = Kind(
    "glsnet",
    (export_name("detector"), head.FILE),
    reports=(scoring.ROC, scoring.RESIDUALS),
    stages={_GENERATOR: Kind("glsnet-generator", (export_name(_GENERATOR),))},
)

_MINUTES, _MINUTES_ON_SAMPLES = 15, 1.5
# Of a budget in minutes. The rest is for reading, calibrating and testing.
_GENERATOR_SHARE, _DETECTOR_SHARE = 0.1, 0.88
_PAIRS_SURVEYED = 100


@dataclass(frozen=True)
class Trained:
    result: dict[str, Any]
    synthesiser: Synthesiser | None
    pool: list[Case]  # With their stegos, where the generator's are stored.


def train(
    output: StrPath = "glsnet-run",
    *,
    pairs: int | None = None,
    source: Data = (),
    embedder: str | None = None,
    covers: Data = (),
    test: Data = (),
    preset: str | None = None,
    generator: str | None = None,
    detector: str | None = None,
    bitmix: bool = False,
    false_alarms: float | None = None,
    options: TrainingOptions | None = None,
) -> Run:
    """Train a detector into the folder `output`. The real pairs come from the folder `source` or from `embedder`."""
    asked = Request(
        typed("pairs", pairs, int),
        source_names(source, "source"),
        typed("embedder", embedder, str),
        source_names(covers, "covers"),
        source_names(test, "test"),
    )
    if asked.sources and embedder:
        raise StegoError("Give either --from or --embedder.")
    if asked.pairs is not None and asked.pairs < 1:
        raise StegoError("--pairs must be above zero.")
    choices = {
        "preset": typed("preset", preset, str),
        "generator": typed("generator", generator, str),
        "detector": typed("detector", detector, str),
        "bitmix": typed("bitmix", bitmix, bool) or None,
        "false_alarms": typed("false_alarms", false_alarms, float),
    }
    with (
        open_job(KIND, output, options, {**choices, "pairs": asked.pairs, "embedder": embedder}) as job,
        tempfile.TemporaryDirectory() as scratch,
    ):
        recipe = job.recipe(Recipe, lambda: make_recipe(on_gpu=backend.gpu_name() is not None, **chosen(choices)))
        request = _settled(job, asked)
        job.default_budget(minutes=_MINUTES_ON_SAMPLES if request.uses_samples and not request.sources else _MINUTES)
        drawn = _drawn_split(job, request, recipe, Path(scratch))
        split = with_stegos(drawn, request.embedder, job.training["seed"], Path(scratch))
        trained = train_networks(job, recipe, split, Path(scratch), None if job.split else drawn.stored())
        result = trained.result
        if replicas.is_chief() and backend.current().CAN_EXPORT:
            split = replace(split, pool=trained.pool)
            fitted = fitting.fit(job.run, split, trained.synthesiser)
            result |= scoring.score(job.run, fitted, split, trained.synthesiser)
        return job.finish(result)


def _settled(job: Job, asked: Request) -> Request:
    """The request with its defaults or, for a resumed run, with what the run has stored."""
    if job.stored:
        for name, option in (("sources", "--from"), ("covers", "--covers")):
            if getattr(asked, name) and not job.training.get(name):
                raise StegoError(f"{job.folder} was started without {option}. Resume it so, or start a new run.")
    else:
        job.record(pairs=asked.pairs, embedder=asked.embedder or (None if asked.sources else "baluja"))
    return Request(
        typed("pairs", job.training.get("pairs"), int),
        job.sources("sources", asked.sources),
        typed("embedder", job.training.get("embedder"), str),
        job.sources("covers", asked.covers or ([] if job.stored else default_covers())),
        job.sources("test", asked.test),
    )


def _drawn_split(job: Job, request: Request, recipe: Recipe, scratch: Path) -> Split:
    if job.split:
        return restore(job.split, request, scratch)
    split = draw(request, generates=recipe.generator != "none", seed=job.training["seed"], scratch=scratch)
    if job.has_checkpoint and not request.test:
        notices.warning("%s did not store which files it trained on, so none counts as unseen.", job.folder)
        return replace(split, test=[])
    return split


def _fit_to_pairs(recipe: Recipe, real: list[Case]) -> tuple[Recipe, int]:
    """The recipe with what the real pairs decide, and the largest crop that fits them all."""
    rates, reaches, sides, channels = [], [], [], []
    for case in real[:: -(-len(real) // _PAIRS_SURVEYED)]:
        cover, stego = case.load_pair()
        change = absolute_difference(cover, stego)
        rates.append(int(np.count_nonzero(change)) / change.size)
        reaches.append(int(np.quantile(change[change > 0], 0.999, method="higher")))
        sides.append(min(cover.shape[:2]))
        channels.append(cover.shape[2])
    largest, reach = min(*sides, TILE) // SIDE_MULTIPLE * SIDE_MULTIPLE, min(max(reaches), LARGEST_REACH)
    return replace(recipe, channels=max(channels), reach=reach, crop=min(recipe.crop, largest), rates=rates), largest


def train_networks(job: Job, recipe: Recipe, split: Split, scratch: Path, stored: StoredSplit | None = None) -> Trained:
    """Begin the job, and train the generator and then the detector. That still needs its head and threshold."""
    fitted, largest_crop = _fit_to_pairs(recipe, split.real)
    recipe = recipe if job.stored else fitted
    job.begin(recipe, stored)
    from glsnet_tf.fewshot.losses import DetectorTrainer
    from pipelines.train import loop

    synthesiser, seconds, pool = None, 0.0, split.pool
    if recipe.generator != "none":
        generator = _generator_run(job, replace(recipe, crop=largest_crop, batch_size=1, texture=False), split.real)
        synthesiser = Synthesiser(_predictor(generator, recipe), recipe)
        seconds = generator.config["result"]["seconds"]
        if recipe.regresses:
            pool = with_stored_stegos(pool, synthesiser, scratch / "generated")
    cropper = PairCropper(split.real + pool, recipe, synthesiser)
    share = _DETECTOR_SHARE - seconds / 60 / (job.training["minutes"] or np.inf)
    plan = Plan(job, recipe, cropper, time_share=max(share, _DETECTOR_SHARE / 2))
    return Trained(loop.train(plan, lambda: DetectorTrainer(recipe, plan.seed), "the detector"), synthesiser, pool)


def _generator_run(parent: Job, recipe: Recipe, real: list[Case]) -> Run:
    """A run of its own inside the detector's, trained once and kept across resumes."""
    from glsnet_tf.fewshot.losses import GeneratorTrainer
    from pipelines.train import loop

    if finished := parent.finished_stage(_GENERATOR):
        return finished
    job = parent.stage(
        _GENERATOR, steps=min(recipe.generator_steps, parent.training["steps"] or recipe.generator_steps)
    )
    job.begin(recipe)
    plan = Plan(job, recipe, PairCropper(real, recipe), time_share=_GENERATOR_SHARE)
    return job.finish(loop.train(plan, lambda: GeneratorTrainer(recipe, plan.seed), "the generator"))


def _predictor(generator: Run, recipe: Recipe) -> Any:
    if backend.current().CAN_EXPORT:
        return Network(generator, _GENERATOR)
    from keras import ops

    from glsnet_tf.networks.generators import build_generator
    from pipelines.train.checkpoints import load_weights

    network = build_generator(recipe)
    load_weights({"generator": network}, generator)
    return lambda cover: ops.convert_to_numpy(network(cover.astype(np.float32)))
