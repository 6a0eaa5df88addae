"""`train`: from a few real pairs and many clean images to a detector."""

import tempfile
from dataclasses import replace
from pathlib import Path

from glsnet_tf.fewshot import fitting, scoring
from glsnet_tf.fewshot.learning import learn
from glsnet_tf.fewshot.model import DETECTOR, FEATURES, GENERATOR, HEAD, IMITATOR
from glsnet_tf.fewshot.recipes import Recipe, make_recipe
from glsnet_tf.fewshot.split import Request, Split, default_covers, draw, restore, with_stegos, without_files_of
from pipelines.data.datasets import source_names
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run, export_name
from pipelines.runs.stored_split import StoredSplit
from pipelines.runs.workspace import Kind
from pipelines.terminal import notices
from pipelines.train import backend, replicas
from pipelines.train.options import TrainingOptions, typed
from pipelines.train.planning import Data, Job, chosen, open_job

KIND = Kind(
    "glsnet",
    (export_name(DETECTOR), HEAD),
    others=(FEATURES, IMITATOR, export_name(GENERATOR), scoring.ROC, scoring.RESIDUALS),
    stages={GENERATOR: Kind("glsnet-generator", (export_name(GENERATOR),))},
)

_MINUTES, _MINUTES_ON_SAMPLES = 15, 1.5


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
        if start := job.starting_run(init):
            drawn = without_files_of(drawn, StoredSplit.load(start.folder), start.folder)
        split = with_stegos(drawn, request.embedder, job.training["seed"], Path(scratch))
        if job.is_done:
            return _tested_again(job, split) if asked.test else Run.open(job.folder, KIND.name)
        learned = learn(job, recipe, split, Path(scratch), None if job.split else drawn.stored(), start)
        result = learned.result
        if replicas.is_chief() and backend.current().CAN_EXPORT:
            fitted = fitting.fit(job.run, learned.synthesiser, learned.examples, learned.features, split.validation)
            result |= scoring.score(job.run, fitted, split, learned.synthesiser)
        return job.finish(result)


def _tested_again(job: Job, split: Split) -> Run:
    run = Run.open(job.folder, KIND.name)
    run.update(training=job.training)

    def test() -> None:
        scoring.score_again(run, split)
        run.save_config()

    replicas.on_chief(test)
    return run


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
