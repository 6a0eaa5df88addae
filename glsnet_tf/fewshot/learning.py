"""The stages of training in their order, with the budget shared between them."""

import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glsnet_tf.fewshot import generating
from glsnet_tf.fewshot.model import IMITATOR
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.fewshot.split import Split
from glsnet_tf.fewshot.synthesis import MOST_EXAMPLES, ExampleCropper, Synthesiser, features_of, store_examples
from glsnet_tf.inputs.domain import domain_of, note_differences
from pipelines.arrays import Floats
from pipelines.errors import StegoError
from pipelines.parallel import mark_as_worker
from pipelines.runs.run_folder import Run
from pipelines.runs.stored_split import StoredSplit
from pipelines.terminal import notices
from pipelines.train import backend, replicas
from pipelines.train.planning import Job, Plan

STARTS = Path(__file__).parents[1] / "models"
# Of a budget in minutes. What follows learning is fitting and testing.
_EXAMPLES_SHARE, _LEARNING_SHARE = 0.2, 0.88
_EXAMPLES_PER_STEP = 3
_LONG_STEPS, _LONG_SECONDS = 10_000, 600


@dataclass(frozen=True)
class Learned:
    result: dict[str, Any]
    synthesiser: Synthesiser
    examples: list[Path]
    features: Floats | None  # (examples, 2, features)


def _starting_weights(kind: str, recipe: Recipe, source: Run | None) -> tuple[Recipe, Run | None]:
    """The run that the network starts from: the user's, or else the shipped start for its design, if there is one."""
    if source is None:
        shipped = STARTS / f"start-{_kind_in(recipe).lower()}"
        return recipe, Run.open(shipped, kind) if recipe.design in ("pixels", "jpeg") else None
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
    init: Run | None = None,
) -> Learned:
    """Begin the job, and train the generator and then the detector. That still needs `fitting.fit`."""
    started = time.monotonic()
    if not job.stored:
        recipe = recipe.in_domain(domain_of([case.files for case in split.real]))
    if recipe.regresses and recipe.qualities:
        raise StegoError("The paper's generator changes pixels, but these stegos are JPEGs. Leave out --preset.")
    recipe.domain.check_test_stegos([case.stego for case in split.test if case.stego])
    if split.pool:
        # An embedder's covers are drawn from the clean ones, whatever format its pairs are written in.
        theirs = split.pool if split.test_embedder else split.real
        note_differences(recipe.domain, *([case.cover for case in part] for part in (theirs, split.pool)))
    generator = generating.fit_tables(split.real, recipe.domain)
    recipe = replace(recipe, reach=max(tool.imitator.steps.reach for tool in generator.tools))
    if generator.others and not job.stored:
        notices.info("The folders hold different tools. Each is imitated by tables, and the detector gets no map.")
        recipe = replace(recipe, mapped=False, several_tools=True)
    recipe, start = _starting_weights(job.kind.name, recipe, init)
    steps, budget = job.training["steps"], 60 * (job.training["minutes"] or math.inf)
    # Four turns make judging slower, which only a long run can afford. A JPEG's coefficients cannot be turned.
    is_long = (steps or math.inf) >= _LONG_STEPS and budget >= _LONG_SECONDS
    recipe = replace(recipe, turns=4 if is_long and recipe.design == "pixels" else 1)
    job.begin(recipe, stored)
    generator = generating.with_network(job, recipe, generator)
    replicas.on_chief(lambda: job.run.save(IMITATOR, json.dumps(generator.imitator.to_dict()).encode()))

    synthesiser = Synthesiser(recipe, generator)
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
                # A budget in steps gives the same run on any machine, and a resumed network may have no time left.
                if extracting and (budget == math.inf or job.stored):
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
