"""The first stage: fitting the generator to the real pairs, and training its network where that adds anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.fewshot.model import GENERATOR, by_tiles, correction_by
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.fewshot.split import Case, by_folder
from glsnet_tf.imitation import description
from glsnet_tf.imitation.classes import classify
from glsnet_tf.imitation.imitator import Forecast, Imitator, fit_imitator, log_likelihoods, with_couplings
from glsnet_tf.imitation.steps import step_numbers
from glsnet_tf.inputs.crops import at_least, crops_around, turned_at_random
from glsnet_tf.inputs.domain import SMALLEST_SIDE, Domain
from glsnet_tf.inputs.samples import Pair, Samples
from glsnet_tf.inputs.views import GENERATOR_GRID, generator_view
from pipelines.data.batches import Cropper
from pipelines.io.images import Pixels
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run, export_name
from pipelines.train import backend, replicas
from pipelines.train.planning import Job, Plan

TIME_SHARE = 0.1
# Training planes are bytes, so log odds travel as (log odds + offset)·scale.
LOG_ODDS_OFFSET, LOG_ODDS_SCALE = 20, 8
_MOST_PAIRS, _MOST_SAMPLES, _MOST_TOOLS = 16, 2**27, 8
_LARGEST_CORRECTED_CROP, _SMALLEST_REGRESSED_CROP = 128, 64
_LEAST_DEVIATIONS = 3  # By which a network must raise the likelihood of held-out changes.


@dataclass(frozen=True)
class Generator:
    imitator: Imitator
    pieces: list[Pair]  # Of the real pairs.
    regress: Callable[[Samples], Samples] | None = None  # The paper's generator, which then makes the stegos.
    gain: float | None = None  # What the network added to the held-out log likelihood, in nats per change.
    others: Sequence["Generator"] = ()  # For further tools among the pairs.

    @property
    def tools(self) -> list["Generator"]:
        return [self, *self.others]

    @property
    def found(self) -> dict[str, str]:
        each = [description.describe(tool.imitator, tool.pieces) for tool in self.tools]
        return {name: " / ".join(words[name] for words in each) for name in each[0]}


def fit_tables(real: Sequence[Case], domain: Domain) -> Generator:
    """All of the generator that needs no training. Folders of different tools get a model each."""
    folders = by_folder(real)[:_MOST_TOOLS]
    if len(folders) > 1:
        tools = [_fitted(cases, domain) for cases in folders]
        if len({description.signature(tool.imitator) for tool in tools}) > 1:
            return replace(tools[0], others=tools[1:])
    return _fitted(real, domain)


def _fitted(real: Sequence[Case], domain: Domain) -> Generator:
    pairs: list[Pair] = []
    for case in real[:: -(-len(real) // _MOST_PAIRS)]:
        if sum(pair.cover.values.size for pair in pairs) < _MOST_SAMPLES:
            pairs.append(case.load(domain))
    imitator, pieces = fit_imitator(pairs)
    return Generator(with_couplings(imitator, pieces), pieces)


def with_network(job: Job, recipe: Recipe, tables: Generator) -> Generator:
    """The generator with its trained network, if the recipe has one and it does better than the tables alone."""
    if recipe.regresses:
        return _with_regressor(job, recipe, tables)
    pieces = [piece for piece in tables.pieces if min(piece.cover.values.shape[:2]) >= SMALLEST_SIDE]
    if recipe.generator in ("tables", "none") or not (recipe.mapped and pieces):
        return tables
    if recipe.generator == "res" and description.follows_known_costs(tables.imitator):
        return tables
    from glsnet_tf.fewshot.losses import CorrectorTrainer

    # The last quarter of each pair's columns is held out.
    ends = [piece.cover.values.shape[1] * 3 // 32 * 8 for piece in pieces]
    examples = [training_planes(tables.imitator, piece)[:, :end] for piece, end in zip(pieces, ends, strict=True)]
    cropper = _Cropper(examples, _LARGEST_CORRECTED_CROP, recipe, turns=not recipe.qualities and recipe.reach == 1)
    stage, network = _trained(job, recipe, cropper, lambda seed: CorrectorTrainer(recipe, tables.imitator.steps, seed))
    corrected = replace(tables.imitator, correction=correction_by(network))
    gains = np.concatenate([
        (log_likelihoods(corrected, piece) - log_likelihoods(tables.imitator, piece))[:, end:].ravel()
        for piece, end in zip(pieces, ends, strict=True)
    ])  # fmt: skip
    gain = float(gains.mean() / np.mean([np.mean(piece.changes != 0) for piece in pieces]))
    if gains.sum() < _LEAST_DEVIATIONS * np.linalg.norm(gains) + 1:
        return replace(tables, gain=gain)
    if backend.current().CAN_EXPORT:  # The detector's map needs it from now on.
        replicas.on_chief(lambda: job.run.save(export_name(GENERATOR), stage.read(export_name(GENERATOR))))
    return Generator(with_couplings(corrected, tables.pieces), tables.pieces, gain=gain)


def training_planes(imitator: Imitator, piece: Pair) -> Pixels:
    """The network's view and then, for each channel: the tables' log odds; the step's class; its number, or 0."""
    changed = piece.changes != 0
    chances = Forecast(imitator, piece.cover).spread(changed.sum()).clip(1e-12, 1 - 1e-6)
    log_odds = np.rint((np.log(chances / (1 - chances)) + LOG_ODDS_OFFSET) * LOG_ODDS_SCALE).clip(0, 255)
    taken = (step_numbers(piece.changes, imitator.steps.reach) + 1) * changed
    classes = classify(imitator.steps.sorting, piece.cover)[0]
    return np.dstack([generator_view(piece.cover), log_odds, classes, taken]).astype(np.uint8)


def _with_regressor(job: Job, recipe: Recipe, tables: Generator) -> Generator:
    from glsnet_tf.fewshot.losses import RegressorTrainer

    pieces = [piece for tool in tables.tools for piece in tool.pieces]
    pairs = [at_least(np.dstack([piece.cover.pixels(), piece.stego.pixels()]), SMALLEST_SIDE) for piece in pieces]
    # The detector's crop suits the machine: RES takes seconds for one step on a whole tile on a CPU.
    cropper = _Cropper(pairs, max(recipe.crop, _SMALLEST_REGRESSED_CROP), recipe, turns=True)
    network = _trained(job, recipe, cropper, lambda seed: RegressorTrainer(recipe, seed))[1]

    def regress(cover: Samples) -> Samples:
        return replace(cover, values=np.rint(by_tiles(network, cover.pixels())).clip(0, 255).astype(np.int16))

    return replace(tables, regress=regress)


class _Cropper(Cropper):
    """Crops of planes that are held in memory."""

    def __init__(self, planes: Sequence[Pixels], largest: int, recipe: Recipe, *, turns: bool) -> None:
        side = min(largest, *(min(one.shape[:2]) for one in planes)) // GENERATOR_GRID * GENERATOR_GRID
        super().__init__([Path()] * len(planes), side, planes[0].shape[2])
        self._planes, self._turns, self._grid = planes, turns, 8 if recipe.qualities else 1

    @property
    def shuffled_crops(self) -> int:
        return len(self._planes)

    def crops(self, index: int, seed: int) -> Pixels:
        random = np.random.default_rng(seed)
        planes = turned_at_random(self._planes[index], random) if self._turns else self._planes[index]
        return crops_around(planes, planes[..., -1] > 0, self.size, 1, self._grid, random)


def _trained(parent: Job, recipe: Recipe, cropper: Cropper, build: Callable[[int], Any]) -> tuple[Run, Any]:
    """The generator's run, and its network as a function. It lies inside the detector's run, and trains once."""
    from pipelines.train import checkpoints, loop

    stage = parent.finished_stage(GENERATOR)
    if stage is None:
        recipe = replace(recipe, crop=cropper.size, batch_size=1)
        steps = min(recipe.generator_steps, parent.training["steps"] or recipe.generator_steps)
        job = parent.stage(GENERATOR, steps=steps)
        job.begin(recipe)
        plan = Plan(job, recipe, cropper, time_share=TIME_SHARE)
        stage = job.finish(loop.train(plan, lambda: build(plan.seed), "the generator"))
    if backend.current().CAN_EXPORT:
        return stage, Network(stage, GENERATOR)
    from keras import ops

    with backend.running():
        networks = build(0).networks
    checkpoints.load_weights(networks, stage)
    return stage, lambda planes: ops.convert_to_numpy(networks[GENERATOR](planes.astype(np.float32)))
