"""The last stage: a head for the network, the ridge for the features, their shares, and the threshold."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.decision.calibration import calibrate, traits
from glsnet_tf.decision.head import fit_heads, sigmoid
from glsnet_tf.decision.ridge import Linear, fit_ridges
from glsnet_tf.fewshot.model import FEATURES, HEAD, Detector
from glsnet_tf.fewshot.split import Case
from glsnet_tf.fewshot.synthesis import Synthesiser, load_example, rounds
from glsnet_tf.inputs.samples import Pair
from pipelines.arrays import Floats
from pipelines.errors import StegoError
from pipelines.measure import metrics
from pipelines.parallel import map_on_all_cores
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices

_MOST_HEAD_PAIRS = 2500
_FEWEST_VALIDATION_PAIRS = 48
# The network's share of the fused score, in order of preference: it began on many sources, and the ridge has only one.
_SHARES = 0.93, 1, 0.85, 0.7, 0.5, 0.3, 0.15, 0
_CLEARLY_BETTER = 0.3  # A later share must gain more AUC than this, divided by the number of held-out covers.
_COLLAPSED_BELOW, _LEARNED_ABOVE = 0.52, 0.6

PairMaker = Callable[[Case, np.random.Generator], Pair]
Classifiers = Mapping[str, Callable[[Floats], Floats]]


@dataclass(frozen=True)
class Outputs:
    """A detector's response to pairs."""

    parts: dict[str, Floats]  # (2, pairs, outputs) for "network" and "features", with the covers first.
    traits: Floats  # (2 × pairs, traits)

    def through(self, classifiers: Classifiers) -> Floats:
        """(2, pairs)"""
        return np.sum([step(self.parts[part]) for part, step in classifiers.items()], axis=0, dtype=np.float64)


@dataclass(frozen=True)
class Decision:
    classifiers: Classifiers
    threshold: float


@dataclass(frozen=True)
class Fitted:
    whole: Decision
    alone: dict[str, Decision]  # Each part by itself, where there are two.
    validation: Outputs


def fit(
    run: Run, synthesiser: Synthesiser, examples: Sequence[Path], features: Floats | None, validation: Sequence[Case]
) -> Fitted:
    """Store the classifiers and the calibration in the run: fitted on `examples`, and chosen on `validation`."""
    detector, seed = Detector(run), run.config["training"]["seed"]
    candidates: dict[str, Sequence[Any]] = {} if features is None else {"features": fit_ridges(features)}
    if detector.recipe.design:
        some = examples[: min(max(len(examples) // 2, 600), _MOST_HEAD_PAIRS)]
        found = map_on_all_cores(lambda path: list(map(detector.network_outputs, load_example(path))), some, "Fitting")
        candidates["network"] = fit_heads(*np.swapaxes(found, 0, 1))
    cases = list(itertools.islice(rounds(validation), max(len(validation), _FEWEST_VALIDATION_PAIRS)))
    held_out = outputs_on(detector, cases, lambda case, random: synthesiser.pair(case, random)[0], [seed, 1])
    best = {
        part: max(steps, key=lambda step: separation(step(held_out.parts[part]))) for part, steps in candidates.items()
    }
    fused = _fused(best, held_out, _CLEARLY_BETTER / len(validation)) if len(best) > 1 else best
    for part, step in fused.items():
        run.save_arrays(HEAD if part == "network" else FEATURES, asdict(step))

    def calibrated(classifiers: Classifiers) -> Any:
        covers, stegos = held_out.through(classifiers)
        return calibrate(covers, stegos, held_out.traits, detector.recipe.false_alarms)

    calibration = calibrated(fused)
    run.update(calibration=asdict(calibration))
    alone = {part: Decision({part: step}, calibrated({part: step}).threshold) for part, step in best.items()}
    return Fitted(Decision(fused, calibration.threshold), alone if len(best) > 1 else {}, held_out)


def _fused(best: dict[str, Any], held_out: Outputs, margin: float) -> dict[str, Any]:
    """Both classifiers, scaled to one spread and weighted by the shares that separate the held-out pairs best."""
    scores = {part: step(held_out.parts[part]) for part, step in best.items()}
    if metrics.auc(*scores["network"]) < _COLLAPSED_BELOW and metrics.auc(*scores["features"]) > _LEARNED_ABOVE:
        notices.warning("The network learned nothing, though the features did. More --minutes may help it.")

    def mixed(share: float) -> dict[str, Any]:
        head, linear = best["network"], best["features"]
        scale = (1 - share) / _spread(scores["features"])
        return {
            "network": replace(head, weights=head.weights * share / _spread(scores["network"])),
            "features": Linear(linear.weights * scale, linear.bias * scale),
        }

    found = [separation(held_out.through(mixed(share))) for share in _SHARES]
    return mixed(next(share for share, one in zip(_SHARES, found, strict=True) if one >= max(found) - margin))


def _spread(scores: Floats) -> float:
    return float(scores.std(axis=1).mean()) + 1e-9


def separation(scores: Floats) -> float:
    """For (2, pairs) scores: the AUC, smoothed so that a wider gap counts even where there are no errors."""
    covers, stegos = scores
    return float(sigmoid((stegos[:, None] - covers) / (0.2 * _spread(scores))).mean())


def outputs_on(detector: Detector, cases: Sequence[Case], make_pair: PairMaker, seed: list[int]) -> Outputs:
    """The detector's outputs on each case's pair. A case that fails is named and skipped."""

    def measure(index: int) -> list[tuple[dict[str, Floats], Floats]] | None:
        try:
            pair = make_pair(cases[index], np.random.default_rng([*seed, index]))
        except StegoError as error:
            notices.warning("Skipped %s: %s", cases[index].cover, error)
            return None
        return [(detector.outputs(image), traits(image.pixels())) for image in (pair.cover, pair.stego)]

    rows = [row for row in map_on_all_cores(measure, range(len(cases)), "Scoring") if row]
    if not rows:
        raise StegoError("No pair could be scored. Fix the files named above, then pass --resume.")
    parts = {part: np.array([[row[side][0][part] for row in rows] for side in (0, 1)]) for part in rows[0][0][0]}
    return Outputs(parts, np.array([found for row in rows for _, found in row]))
