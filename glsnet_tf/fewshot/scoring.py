"""A detector's head from training pairs, its threshold from validation pairs, and its figures from test pairs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from glsnet_tf.fewshot import head
from glsnet_tf.fewshot.calibration import calibrate, traits
from glsnet_tf.fewshot.head import Floats, Head
from glsnet_tf.fewshot.model import Detector
from glsnet_tf.fewshot.recipes import Recipe
from glsnet_tf.fewshot.split import Case, Study
from glsnet_tf.fewshot.synthesis import Synthesiser, pair_of, random_tile
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.measure import metrics, plots
from pipelines.parallel import map_on_all_cores
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices

ROC, RESIDUALS = "roc.png", "residuals.png"
_MOST_HEAD_PAIRS = 4000
_Z_95 = 1.96

PairMaker = Callable[[Case, np.random.Generator], Sequence[Pixels]]


@dataclass(frozen=True)
class _Outputs:
    covers: Floats
    stegos: Floats
    traits: Floats

    def through(self, last_step: Head) -> "_Outputs":
        return _Outputs(last_step(self.covers), last_step(self.stegos), self.traits)


def evaluate(run: Run, study: Study, synthesiser: Synthesiser | None) -> dict[str, Any]:
    """Fit the head and the calibration into the run, draw its plots, and return its figures."""
    recipe: Recipe = run.recipe(Recipe)
    detector, seed = Detector(run), run.config["training"]["seed"]

    def usual_pair(case: Case, random: np.random.Generator) -> Sequence[Pixels]:
        return pair_of(case, recipe.channels, synthesiser, random)

    def embedded_pair(case: Case, random: np.random.Generator) -> Sequence[Pixels]:
        if case.stego or study.test_embedder is None:
            return case.load_pair()
        cover = images.with_channels(images.load(case.cover).pixels, recipe.channels)
        return cover, study.test_embedder(cover, random)

    trained_on = _outputs(detector, (study.real + study.pool)[:_MOST_HEAD_PAIRS], usual_pair, [seed, 0])
    held_out = _outputs(detector, study.validation, usual_pair, [seed, 1])
    last_step = max(
        head.fit_heads(trained_on.covers, trained_on.stegos),
        key=lambda candidate: metrics.auc(candidate(held_out.covers), candidate(held_out.stegos)),
    )
    run.save_arrays(head.FILE, asdict(last_step))
    validation = held_out.through(last_step)
    calibration = calibrate(validation.covers, validation.stegos, validation.traits, recipe.false_alarms)
    run.config["calibration"] = asdict(calibration)

    real = [case for case in study.test if case.stego or study.test_embedder]
    if real:
        kind, tested = "real", _outputs(detector, real, embedded_pair, [seed, 2]).through(last_step)
    elif synthesiser and study.test:
        kind, tested = "generated", _outputs(detector, study.test, usual_pair, [seed, 2]).through(last_step)
    else:
        kind, tested = "generated" if synthesiser else "validation", validation
    figures = _figures(tested, calibration.threshold)
    plots.roc(
        tested.covers,
        tested.stegos,
        calibration.threshold,
        f"{kind} stegos: AUC {figures['auc']:.3f}",
        run.folder / ROC,
    )
    if synthesiser:
        random = np.random.default_rng(seed)
        shown = [random_tile(case.load_pair(), recipe.channels, random) for case in study.real[:3]]
        plots.residuals([(cover, stego, synthesiser(cover, random)) for cover, stego in shown], run.folder / RESIDUALS)

    # The plain names are kept for real stegos that training never saw.
    prefix = "" if kind == "real" else f"{kind}_"
    return {
        "real_pairs": len({*study.real, *(case for case in study.validation if case.stego)}),
        "pool_covers": len(study.pool),
        "tested_on": kind,
        "test_pairs": len(tested.covers),
        "accuracy": None,
        **{prefix + name: value for name, value in figures.items()},
        "learned": figures["accuracy_interval"][0] > 0.5,
    }


def _outputs(detector: Detector, cases: Sequence[Case], make_pair: PairMaker, seed: list[int]) -> _Outputs:
    def measure(index: int) -> list[Floats] | None:
        try:
            pair = make_pair(cases[index], np.random.default_rng([*seed, index]))
        except StegoError as error:
            notices.warning("Skipped %s: %s", cases[index].cover, error)
            return None
        return [*map(detector.outputs, pair), *map(traits, pair)]

    rows = [row for row in map_on_all_cores(measure, range(len(cases)), "Scoring") if row]
    if not rows:
        raise StegoError("No pair could be scored. Fix the files named above, then pass --resume.")
    covers, stegos, *pair_traits = map(np.array, zip(*rows, strict=True))
    return _Outputs(covers, stegos, np.concatenate(pair_traits))


def _figures(outputs: _Outputs, threshold: float) -> dict[str, Any]:
    alarms, misses = np.mean(outputs.covers > threshold), np.mean(outputs.stegos <= threshold)
    accuracy = float(1 - (alarms + misses) / 2)
    return {
        "accuracy": round(accuracy, 4),
        "accuracy_interval": [round(end, 4) for end in wilson_interval(accuracy, 2 * len(outputs.covers))],
        "false_alarms": round(float(alarms), 4),
        "misses": round(float(misses), 4),
        "auc": round(metrics.auc(outputs.covers, outputs.stegos), 4),
    }


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """At 95%. It is on the wide side here: a detector seldom errs on both images of a pair."""
    centre = share + _Z_95**2 / (2 * count)
    spread = _Z_95 * math.sqrt(share * (1 - share) / count + _Z_95**2 / (4 * count**2))
    scale = 1 + _Z_95**2 / count
    return (centre - spread) / scale, (centre + spread) / scale


def summary(run: Run) -> str:
    """A finished run's figures, in words."""
    result = run.config["result"]
    if "tested_on" not in result:
        return f"{run.folder}: trained for {result['steps']} steps, and not yet calibrated."
    kind = result["tested_on"]
    accuracy, (low, high), alarms, misses, auc = (
        result[name if kind == "real" else f"{kind}_{name}"]
        for name in ("accuracy", "accuracy_interval", "false_alarms", "misses", "auc")
    )
    pairs = {
        "real": "unseen real pairs",
        "generated": "pairs with GENERATED stegos. This is not real accuracy: for that, pass --test with real pairs",
        "validation": "pairs that TRAINING USED. This is not real accuracy: for that, pass --test with other pairs",
    }
    lines = [
        f"Trained on    {result['real_pairs']} real pairs and {result['pool_covers']} clean covers",
        f"Tested on     {result['test_pairs']} {pairs[kind]}",
        f"Accuracy      {accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
        f"False alarms  {alarms:.1%}",
        f"Misses        {misses:.1%}",
        f"AUC           {auc:.3f}",
        f"Use it        stego detect --model {run.folder} IMAGE...",
    ]
    if not result["learned"]:
        lines[-1] = "This run did not learn: it is not clearly better than chance. Try more --minutes, covers or pairs."
    return "\n".join(lines)
