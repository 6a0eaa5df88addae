"""A fitted detector's figures on test pairs, and what they say in words. Nothing here changes the detector."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glsnet_tf.fewshot.fitting import Decision, Fitted, Outputs, outputs_on
from glsnet_tf.fewshot.model import Detector
from glsnet_tf.fewshot.split import Case, Split
from glsnet_tf.fewshot.synthesis import Synthesiser
from glsnet_tf.inputs.samples import Pair, Samples
from glsnet_tf.inputs.views import TILE
from pipelines.io import images
from pipelines.measure import metrics, plots
from pipelines.runs.run_folder import Run

ROC, RESIDUALS = "roc.png", "residuals.png"
_Z_95 = 1.96
_MOST_TEST_PIXELS, _FEWEST_TEST_PAIRS = 2**28, 20
_PREFIX = "^(generated|validation)_"
_FOUND_LABELS = {"rate": "Tool's rate", "changes": "Its changes", "places": "Its places", "method": "Known method"}


def score(run: Run, fitted: Fitted, split: Split, synthesiser: Synthesiser) -> dict[str, Any]:
    """Test the run on the best pairs that the split has, draw its plots, and return its figures."""
    detector, seed, generates = Detector(run), run.config["training"]["seed"], bool(split.pool)
    if tested := _on_real_pairs(run, detector, split):
        kind = "real"
    elif generates and split.test:
        kind, tested = "generated", outputs_on(detector, split.test, lambda *on: synthesiser.pair(*on)[0], [seed, 2])
    else:
        kind, tested = "generated" if generates else "validation", fitted.validation
    if generates:
        _plot_changes(synthesiser, split.real[:3], np.random.default_rng(seed), run.folder / RESIDUALS)
    return {
        "real_pairs": len({*split.real, *(case for case in split.validation if case.stego)}),
        "pool_covers": len(split.pool),
        **_report(run, kind, tested, fitted.whole, fitted.alone),
    }


def score_again(run: Run, split: Split) -> None:
    """Give a finished run the figures of the split's real test pairs, if it has any. Its detector stays as it is."""
    detector = Detector(run)
    if tested := _on_real_pairs(run, detector, split):
        decision = Decision(detector.classifiers, run.config["calibration"]["threshold"])
        outdated = {"alone", "accuracy_interval", "false_alarms", "misses", "auc", "accuracy"}
        kept = {
            name: value for name, value in run.config["result"].items() if re.sub(_PREFIX, "", name) not in outdated
        }
        run.update(result=kept | _report(run, "real", tested, decision, {}))


def _on_real_pairs(run: Run, detector: Detector, split: Split) -> Outputs | None:
    def real_pair(case: Case, random: np.random.Generator) -> Pair:
        if case.stego or split.test_embedder is None:
            return detector.recipe.domain.pair(*case.files, keep_colour=True)
        cover = detector.recipe.domain.cover(case.cover, random)
        return Pair(Samples.of(cover), Samples.of(split.test_embedder(cover, random)))

    real, training = [case for case in split.test if case.stego or split.test_embedder], run.config["training"]
    if real and not training.get("test"):  # Large photos would take far longer than the budget.
        real = real[: max(_MOST_TEST_PIXELS // images.load(real[0].cover).pixels[..., 0].size, _FEWEST_TEST_PAIRS)]
    return outputs_on(detector, real, real_pair, [training["seed"], 2]) if real else None


def _report(run: Run, kind: str, tested: Outputs, whole: Decision, alone: dict[str, Decision]) -> dict[str, Any]:
    figures, (covers, stegos) = _figures(tested, whole), tested.through(whole.classifiers)
    plots.roc(covers, stegos, whole.threshold, f"{kind} stegos: AUC {figures['auc']:.3f}", run.folder / ROC)
    if alone:
        figures["alone"] = {part: _figures(tested, decision) for part, decision in alone.items()}
    # The plain names are kept for real stegos that training never saw.
    prefix = "" if kind == "real" else f"{kind}_"
    return {
        "tested_on": kind,
        "test_pairs": len(covers),
        "accuracy": None,
        **{prefix + name: value for name, value in figures.items()},
        "learned": _learned(figures["accuracy_interval"][0] > 0.5, kind),
    }


def _plot_changes(synthesiser: Synthesiser, real: Sequence[Case], random: np.random.Generator, path: Path) -> None:
    rows = []
    for case in real:
        piece = case.load(synthesiser.recipe.domain).busiest_piece()
        generated, tile = Pair(piece.cover, synthesiser.stego(piece.cover, random)), piece.busiest_window(TILE)
        rows.append((piece.cover.pixels()[tile], piece.changes[tile], generated.changes[tile]))
    plots.residuals(rows, path)


def _learned(beats_chance: bool, tested_on: object) -> bool | None:
    """Any test can show that a run did not learn, but only unseen real stegos can show that it did."""
    return None if beats_chance and tested_on != "real" else beats_chance


def caveat(run: Run) -> str | None:
    """Why a run's verdicts cannot be trusted. None if it has beaten chance on unseen real stegos."""
    result = run.config["result"]
    learned = _learned(result.get("learned") is not False, result.get("tested_on"))
    if learned is None:
        return f"{run.folder} was never tested on unseen real stegos, so it is not known whether it finds them."
    return None if learned else f"{run.folder} did not learn: its scores are not clearly better than chance."


def _figures(outputs: Outputs, decision: Decision) -> dict[str, Any]:
    covers, stegos = outputs.through(decision.classifiers)
    alarms, misses = np.mean(covers > decision.threshold), np.mean(stegos <= decision.threshold)
    accuracy = float(1 - (alarms + misses) / 2)
    return {
        "accuracy": round(accuracy, 4),
        "accuracy_interval": [round(end, 4) for end in wilson_interval(accuracy, 2 * len(covers))],
        "false_alarms": round(float(alarms), 4),
        "misses": round(float(misses), 4),
        "auc": round(metrics.auc(covers, stegos), 4),
    }


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval for a share p of n trials: `(p + z²/2n ± z·√(p(1 - p)/n + z²/4n²)) / (1 + z²/n)`.

    It takes the trials to be independent, which is cautious here: a detector seldom errs on both images of a pair.
    """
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
        "generated": "pairs with GENERATED stegos. This is not real accuracy",
        "validation": "pairs that TRAINING USED. This is not real accuracy",
    }
    alone = result.get("alone" if kind == "real" else f"{kind}_alone", {})
    lines = [
        *(f"{_FOUND_LABELS[name]:14}{words}" for name, words in result.get("found", {}).items()),
        f"Trained on    {result['real_pairs']} real pairs and {result['pool_covers']} clean covers",
        f"Tested on     {result['test_pairs']} {pairs[kind]}",
        f"Accuracy      {accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
        *(f"  {part:12}{figures['accuracy']:.1%} alone" for part, figures in alone.items()),
        f"False alarms  {alarms:.1%}",
        f"Misses        {misses:.1%}",
        f"AUC           {auc:.3f}",
        f"Use it        stego detect --model {run.folder} IMAGE...",
    ]
    if doubt := caveat(run):
        failed = result["learned"] is False
        lines[-1] = f"{doubt} {'Try more --minutes, covers or pairs.' if failed else 'Pass --resume and --test PAIRS.'}"
    return "\n".join(lines)
