"""Tests by trained detectors: the shipped ones, or the user's own."""

import functools
from pathlib import Path

from glsnet_tf.analysis.evidence import Check, Finding, Outcome, Suspect
from glsnet_tf.fewshot.model import Detector
from glsnet_tf.fewshot.scoring import caveat
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices

SHIPPED = {1: Path(__file__).parents[2] / "models" / "grey", 3: Path(__file__).parents[2] / "models" / "colour"}


def checks(model: StrPath | None = None, reference: StrPath | None = None) -> tuple[Check, ...]:
    """`model` is a run to use in place of the shipped detectors. `reference` has clean images for thresholds."""
    if reference is not None:
        raise StegoError("These detectors cannot take reference images.")
    return (functools.partial(_check, None if model is None else _own_detector(model)),)


def _check(own: Detector | None, suspect: Suspect) -> Outcome:
    detector = own or _shipped(suspect.pixels.shape[2])
    judged = detector.judge((suspect.jpeg if detector.takes_jpeg else None) or suspect.pixels)
    finding = Finding("detector", "learned", "A trained detector sees the noise of hiding.", judged.score)
    return Outcome((finding,) if judged.score > 0.5 else (), judged.score, familiar=judged.familiar)


def _own_detector(model: StrPath) -> Detector:
    run = Run.open_model(model, "glsnet")
    if doubt := caveat(run):
        notices.warning("%s", doubt)
    return Detector(run)


@functools.cache
def _shipped(channels: int) -> Detector:
    return Detector(Run.open(SHIPPED[channels], "glsnet"))
