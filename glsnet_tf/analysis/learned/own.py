"""A detector that the user trained, in place of the shipped ones."""

from collections.abc import Sequence

import numpy as np

from glsnet_tf.analysis.evidence import THRESHOLD, Finding, Outcome, Suspect
from glsnet_tf.analysis.learned.thresholds import to_score, upper_bound
from glsnet_tf.fewshot.model import Detector, Judgement
from glsnet_tf.fewshot.scoring import caveat
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices


def open_detector(model: StrPath) -> Detector:
    run = Run.open_model(model, "glsnet")
    if doubt := caveat(run):
        notices.warning("%s", doubt)
    detector = Detector(run)
    detector.read_classifiers()
    return detector


def judge(detector: Detector, suspect: Suspect) -> Judgement:
    return detector.judge((suspect.jpeg if detector.takes_jpeg else None) or suspect.pixels)


def threshold(clean: Sequence[Judgement]) -> float:
    """In log-odds, from what `judge` says of reference images."""
    return upper_bound([_log_odds(judged.score) for judged in clean])


def check(detector: Detector, fitted: float | None, suspect: Suspect) -> Outcome:
    """`fitted` is a `threshold` that replaces the run's own."""
    judged = judge(detector, suspect)
    score = judged.score if fitted is None else float(to_score(_log_odds(judged.score) - fitted))
    finding = Finding("detector", "learned", "The given detector sees what it was trained to find.", score)
    return Outcome((finding,) if score > THRESHOLD else (), score, familiar=judged.familiar)


def _log_odds(score: float) -> float:
    return float(np.log((score + 1e-12) / (1 - score + 1e-12)))
