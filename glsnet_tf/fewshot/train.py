"""`train`: from a few real pairs and many clean images to a detector."""

import json
import math
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glsnet_tf.fewshot import fitting, generating, scoring
from glsnet_tf.fewshot.model import DETECTOR, FEATURES, GENERATOR, HEAD, IMITATOR
from glsnet_tf.fewshot.recipes import Recipe, make_recipe
from glsnet_tf.fewshot.split import Request, Split, default_covers, draw, restore, with_stegos
from glsnet_tf.fewshot.synthesis import MOST_EXAMPLES, ExampleCropper, Synthesiser, features_of, store_examples
from glsnet_tf.inputs.domain import domain_of, note_differences
from glsnet_tf.inputs.samples import Floats
from pipelines.data.datasets import source_names
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.parallel import mark_as_worker
from pipelines.runs.run_folder import Run, export_name
from pipelines.runs.stored_split import StoredSplit
from pipelines.runs.workspace import Kind
from pipelines.terminal import notices
from pipelines.train import backend, replicas
from pipelines.train.options import TrainingOptions, typed
from pipelines.train.planning import Data, Job, Plan, chosen, open_job

KIND = Kind(
    "glsnet",
    (export_name(DETECTOR), HEAD),
    others=(FEATURES, IMITATOR, export_name(GENERATOR), scoring.ROC, scoring.RESIDUALS),
    stages={GENERATOR: Kind("glsnet-generator", (export_name(GENERATOR),))},
)
STARTS = Path(__file__).parents[1] / "models"

_MINUTES, _MINUTES_ON_SAMPLES = 15, 1.5
# Of a budget in minutes. What follows learning is fitting and testing.
_EXAMPLES_SHARE, _LEARNING_SHARE = 0.2, 0.88
_EXAMPLES_PER_STEP = 3


@dataclass(frozen=True)
class Learned:
    result: dict[str, Any]
    synthesiser: Synthesiser
    examples: list[Path]
    features: Floats | None  # (examples, 2, features)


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
    init: StrPath | None = None,
    bitmix: bool = False,
    false_alarms: float | None = None,
    options: TrainingOptions | None = None,
) -> Run:
    """Train a detector into the folder `output`. The real pairs come from the folder `source` or from `embedder`.

    `init` is another detector's run, whose network is the start.
    """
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
        learned = learn(job, recipe, split, Path(scratch), None if job.split else drawn.stored(), init)
        result = learned.result
        if replicas.is_chief() and backend.current().CAN_EXPORT:
            fitted = fitting.fit(job.run, learned.synthesiser, learned.examples, learned.features, split.validation)
            result |= scoring.score(job.run, fitted, split, learned.synthesiser)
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


def _starting_weights(job: Job, recipe: Recipe, init: StrPath | None) -> tuple[Recipe, Run | None]:
    """The run that the network starts from: the user's, or else the shipped start for its design, if there is one."""
    source = job.starting_run(init)
    if source is None:
        shipped = STARTS / f"start-{_kind_in(recipe).lower()}"
        return recipe, Run.open(shipped, KIND.name) if recipe.design in ("pixels", "jpeg") else None
    theirs = source.recipe(Recipe)
    if theirs.design == "textured" and recipe.design == "pixels":
        recipe = replace(recipe, mapped=False, texture=True)
    if recipe.design is None or (theirs.design, theirs.network_planes) != (recipe.design, recipe.network_planes):
        raise StegoError(
            f"{source.folder} has {_network_in(theirs)}, but this run has {_network_in(recipe)}. "
            "Leave out --init, or pass the same --detector and the same kind of pairs."
        )
    return recipe, source


def _kind_in(recipe: Recipe) -> str:
    return "JPEG" if recipe.qualities else "grey" if recipe.channels == 1 else "colour"


def _network_in(recipe: Recipe) -> str:
    return f"{recipe.detector} for {_kind_in(recipe)} images" if recipe.design else "no network"


def learn(
    job: Job,
    recipe: Recipe,
    split: Split,
    scratch: Path,
    stored: StoredSplit | None = None,
    init: StrPath | None = None,
) -> Learned:
    """Begin the job, and train the generator and then the detector. That still needs `fitting.fit`."""
    started = time.monotonic()
    if not job.stored:
        recipe = recipe.in_domain(domain_of([case.files for case in split.real], pixels_only=recipe.preset == "paper"))
    if split.pool:
        # An embedder's covers are drawn from the clean ones, whatever format its pairs are written in.
        theirs = split.pool if split.test_embedder else split.real
        note_differences(recipe.domain, *([case.cover for case in part] for part in (theirs, split.pool)))
    generator = generating.fit_tables(split.real, recipe.domain)
    recipe, start = _starting_weights(job, replace(recipe, reach=generator.imitator.steps.reach), init)
    job.begin(recipe, stored)
    generator = generating.with_network(job, recipe, generator)
    replicas.on_chief(lambda: job.run.save(IMITATOR, json.dumps(generator.imitator.to_dict()).encode()))

    synthesiser, steps = Synthesiser(recipe, generator), job.training["steps"]
    budget = 60 * (job.training["minutes"] or math.inf)
    examples = store_examples(
        synthesiser,
        split.real + split.pool,
        scratch / "examples",
        count=min(_EXAMPLES_PER_STEP * steps, MOST_EXAMPLES) if steps else MOST_EXAMPLES,
        seconds=budget * (_EXAMPLES_SHARE if recipe.design else _LEARNING_SHARE / 2),
        seed=job.training["seed"],
    )
    stop = threading.Event()
    if recipe.design:
        # The features take a core that the small network would leave idle.
        with ThreadPoolExecutor(1, initializer=mark_as_worker) as beside:
            extracting = beside.submit(features_of, examples, recipe, stop) if recipe.features else None
            try:
                share = _LEARNING_SHARE - replicas.from_chief(int(time.monotonic() - started)) / budget
                result = _train_network(job, recipe, examples, start, max(share, _LEARNING_SHARE / 2))
                if extracting and budget == math.inf:  # A budget in steps gives the same run on any machine.
                    extracting.result()
            finally:
                stop.set()
        features = extracting.result() if extracting else None
    else:
        features = features_of(examples, recipe, stop)
        result = {"steps": 0, "seconds": round(time.monotonic() - started, 1)}
        replicas.on_chief(job.leave_checkpoint)
        if not backend.current().CAN_EXPORT:
            job.run.update(exported=False)
    result |= {"found": generator.found, "examples": len(examples), "generator_network_gain": generator.gain}
    return Learned(result, synthesiser, examples, features)


def _train_network(job: Job, recipe: Recipe, examples: list[Path], start: Run | None, share: float) -> dict[str, Any]:
    backend.start()
    from glsnet_tf.fewshot.losses import DetectorTrainer
    from pipelines.train import checkpoints, loop

    plan = Plan(job, recipe, ExampleCropper(examples, recipe), time_share=share)

    def build() -> DetectorTrainer:
        trainer = DetectorTrainer(recipe, plan.seed, from_start=start is not None)
        if start:
            checkpoints.load_weights(trainer.networks, start)
        return trainer

    return loop.train(plan, build, "the detector")
