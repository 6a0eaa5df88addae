"""`train`: from a few real pairs and many clean images to a detector."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.fewshot import head, scoring
from glsnet_tf.fewshot.recipes import LARGEST_REACH, SIDE_MULTIPLE, TILE, Recipe, make_recipe
from glsnet_tf.fewshot.split import Case, Request, default_covers, gather
from glsnet_tf.fewshot.synthesis import PairCropper, Synthesiser, with_stored_stegos
from pipelines.data.datasets import source_names
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.measure.metrics import absolute_difference
from pipelines.runs import run_folder
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run
from pipelines.train import backend, replicas
from pipelines.train.planning import Plan, TrainingOptions, settle_run

Data = StrPath | Sequence[StrPath]

_MINUTES, _MINUTES_ON_SAMPLES = 15, 1.5
# Of a budget in minutes. The rest is for reading, calibrating and testing.
_GENERATOR_SHARE, _DETECTOR_SHARE = 0.1, 0.88
_GENERATOR_KIND = "glsnet-generator"
_GENERATOR_FOLDER = "generator"
_PAIRS_SURVEYED = 100


@dataclass(frozen=True)
class Trained:
    run: Run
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
    options = options or TrainingOptions()
    request = Request(pairs, source_names(source), embedder, source_names(covers), source_names(test))
    if request.sources and embedder:
        raise StegoError("Give either --from or --embedder.")
    choices: dict[str, Any] = {
        "preset": preset,
        "generator": generator,
        "detector": detector,
        "bitmix": bitmix or None,
        "false_alarms": false_alarms,
    }
    run = settle_run(
        "glsnet", output, options, choices | {name: value or None for name, value in asdict(request).items()}
    )
    settings = run.config["training"]
    if options.resume:
        if run.config["version"] == 0:
            raise StegoError(f"{output} is from a draft release with other networks. Train it anew with --force.")
        request = Request(*(settings[name] for name in asdict(request)))
        wanted = run.recipe(Recipe)
    else:
        wanted = make_recipe(
            on_gpu=backend.start().startswith("GPU"), **{k: v for k, v in choices.items() if v is not None}
        )
        request = replace(request, embedder=embedder or (None if request.sources else "baluja"))
        request = replace(request, covers=request.covers or default_covers())
        settings.update(asdict(request))
        if not (options.steps or options.minutes):
            settings["minutes"] = _MINUTES_ON_SAMPLES if request.uses_samples and not request.sources else _MINUTES

    with tempfile.TemporaryDirectory() as scratch:
        study = gather(request, generates=wanted.generator != "none", seed=settings["seed"], scratch=Path(scratch))
        trained = train_on(study.real, study.pool, run, wanted, options, Path(scratch))

        def evaluate() -> None:
            stored = replace(study, pool=trained.pool)
            trained.run.config["result"] |= scoring.evaluate(trained.run, stored, trained.synthesiser)
            trained.run.save_config()

        if backend.on_tensorflow():
            replicas.on_chief(evaluate)
    return Run.open(run.folder, "glsnet")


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


def train_on(
    real: list[Case], pool: list[Case], run: Run, wanted: Recipe, options: TrainingOptions, scratch: Path
) -> Trained:
    """Both stages. The detector still needs its head and threshold."""
    recipe, largest_crop = _fit_to_pairs(wanted, real)
    run.config["recipe"] = asdict(recipe)
    backend.start()
    from glsnet_tf.fewshot.losses import DetectorTrainer
    from pipelines.train import loop

    fresh = not options.resume
    if not (run.folder / run_folder.CHECKPOINT).exists():  # It may have been stopped while the generator trained.
        options = replace(options, resume=False)
    run.config.pop("calibration", None)

    def prepare() -> None:
        run.prepare_folder(clear=not options.resume)
        if fresh:
            for name in (head.FILE, scoring.ROC, scoring.RESIDUALS):
                (run.folder / name).unlink(missing_ok=True)
            shutil.rmtree(run.folder / _GENERATOR_FOLDER, ignore_errors=True)

    replicas.on_chief(prepare)
    synthesiser, seconds = None, 0.0
    if recipe.generator != "none":
        staged = replace(recipe, crop=largest_crop, batch_size=1, texture=False)
        generator = _generator_run(run, staged, real, options)
        synthesiser = Synthesiser(_predictor(generator, recipe), recipe)
        seconds = generator.config["result"]["seconds"]
        if recipe.regresses:
            pool = with_stored_stegos(pool, synthesiser, scratch / "generated")
    cropper = PairCropper(real + pool, recipe, synthesiser)
    share = _DETECTOR_SHARE - seconds / 60 / (run.config["training"]["minutes"] or np.inf)
    plan = Plan(run, recipe, options, cropper, time_share=max(share, _DETECTOR_SHARE / 2))
    return Trained(loop.train(plan, lambda: DetectorTrainer(recipe, plan.seed), "the detector"), synthesiser, pool)


def _generator_run(parent: Run, recipe: Recipe, real: list[Case], options: TrainingOptions) -> Run:
    """A run of its own inside the detector's, trained once and kept across resumes."""
    from glsnet_tf.fewshot.losses import GeneratorTrainer
    from pipelines.train import loop

    folder, budget = parent.folder / _GENERATOR_FOLDER, parent.config["training"]
    finished = (folder / run_folder.CONFIG).exists() and "result" in Run.open(folder, _GENERATOR_KIND).config
    steps = min(recipe.generator_steps, budget["steps"] or recipe.generator_steps)
    options = replace(options, resume=finished, force=True, seed=budget["seed"], steps=steps, minutes=budget["minutes"])
    run = settle_run(_GENERATOR_KIND, folder, options, {})
    if finished and (run.export_path("generator").exists() or not backend.on_tensorflow()):
        return run
    run.config["recipe"] = asdict(recipe)
    plan = Plan(run, recipe, options, PairCropper(real, recipe), time_share=_GENERATOR_SHARE)
    return loop.train(plan, lambda: GeneratorTrainer(recipe, plan.seed), "the generator")


def _predictor(generator: Run, recipe: Recipe) -> Any:
    if backend.on_tensorflow():
        return Network(generator, "generator")
    from keras import ops

    from glsnet_tf.networks.generators import build_generator
    from pipelines.train.checkpoints import load_weights

    network = build_generator(recipe)
    load_weights({"generator": network}, generator)
    return lambda cover: ops.convert_to_numpy(network(cover.astype(np.float32)))
