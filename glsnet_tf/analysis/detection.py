"""`detect`: run every test on each image, and give one verdict for each."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis import certain, learned, statistical
from glsnet_tf.analysis.evidence import Check, Outcome, Suspect
from glsnet_tf.analysis.extraction import Extractor
from glsnet_tf.analysis.verdict import Verdict, combined
from pipelines import blas
from pipelines.data.datasets import image_files
from pipelines.errors import DamagedRunError, StegoError, check_paths, wrong_type
from pipelines.io.files import StrPath, check_output
from pipelines.io.images import ImageSource
from pipelines.parallel import map_on_all_cores


@blas.one_thread()
def detect(
    sources: ImageSource | Iterable[ImageSource],
    *,
    model: StrPath | None = None,
    reference: StrPath | None = None,
    report: StrPath | None = None,
    extract: StrPath | None = None,
    force: bool = False,
) -> list[Verdict]:
    """One verdict for each array, each file and each image under each folder, in that order.

    `model` is a trained run to use in place of the shipped detectors. `reference` holds clean images from the same
    source, on which their thresholds are set. `report` is an HTML page to write, which replaces a file only with
    `force`. `extract` is a folder to save what was found in.
    """
    check_paths(model=model, reference=reference, report=report, extract=extract)
    suspects = _listed(sources)
    if report is not None:
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise StegoError(f"{report} must end in .html: the report is a web page.")
        check_output(report, force=force, inputs=suspects)
    trained = learned.checks(model, reference)
    extractor = None if extract is None else Extractor(Path(extract))

    def examine(source: ImageSource) -> tuple[Verdict, NDArray[np.float32] | None]:
        verdict, outcomes = _judge(source, trained, is_own_model=model is not None)
        findings = verdict.findings if extractor is None else extractor.save(verdict)
        # What was found can be large, and a folder can have thousands of images.
        verdict = replace(verdict, findings=tuple(replace(finding, content=None) for finding in findings))
        return verdict, _heat(outcomes) if report is not None and verdict.stego else None

    results = map_on_all_cores(examine, suspects, "Detecting", may_fork=extractor is None)
    if report is not None:
        from glsnet_tf.analysis.report import Entry, write_report

        entries = [Entry(source, *result) for source, result in zip(suspects, results, strict=True)]
        write_report(report, entries, model=model, reference=reference, force=force)
    return [verdict for verdict, _ in results]


def _listed(sources: ImageSource | Iterable[ImageSource]) -> list[ImageSource]:
    if not isinstance(sources, os.PathLike | Iterable):
        raise wrong_type("sources", sources, "a path, an array or a list of those")
    found: list[ImageSource] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources:
        if not isinstance(source, str | os.PathLike | np.ndarray):
            raise wrong_type("sources", source, "a path, an array or a list of those")
        found += image_files(source) if not isinstance(source, np.ndarray) and Path(source).is_dir() else [source]
    return found


def _judge(source: ImageSource, trained: Sequence[Check], *, is_own_model: bool) -> tuple[Verdict, list[Outcome]]:
    try:
        suspect = Suspect(source)
    except StegoError as error:
        return Verdict(str(source), error=str(error)), []
    outcomes = map_on_all_cores(lambda check: _run(check, suspect), (*certain.CHECKS, *statistical.CHECKS))
    learnt = [_run(check, suspect) for check in trained]  # These spread their own work over the cores.
    if is_own_model:  # Its score stands, unless another test has found something.
        outcomes = [replace(outcome, score=None) for outcome in outcomes]
    outcomes += learnt
    try:
        failure, changes = None, suspect.picture.changes
    except StegoError as error:
        failure, changes = str(error), ()
    if is_own_model and all(outcome.score is None for outcome in learnt):
        causes = " ".join(note for outcome in learnt for note in outcome.unchecked)
        failure = failure or f"The model cannot judge {suspect.name or 'the array'}. {causes}"
    outcomes.append(Outcome(unchecked=tuple(f"The pixels were not checked as stored: {change}." for change in changes)))

    sha256 = hashlib.sha256(suspect.content).hexdigest() if suspect.content else None
    verdict = combined(suspect.name, outcomes)
    if failure is not None:
        verdict = replace(verdict, familiar=None) if verdict.stego else Verdict(suspect.name, error=failure)
    return replace(verdict, sha256=sha256), outcomes


def _run(check: Check, suspect: Suspect) -> Outcome:
    try:
        return check(suspect)
    except DamagedRunError:  # That is no fault of the image.
        raise
    except StegoError as error:
        # Without the file's name, so that the table can count the images that have the same note.
        note = re.sub(rf"(?<!\S){re.escape(suspect.name)}(?=[ :])", "the image", str(error), count=1)
        return Outcome(unchecked=(note[:1].upper() + note[1:] if suspect.name else str(error),))


def _heat(outcomes: Sequence[Outcome]) -> NDArray[np.float32] | None:
    """The heat map of the test with the highest score that has one."""
    mapped = [outcome for outcome in outcomes if outcome.heat is not None]
    return max(mapped, key=lambda outcome: (bool(outcome.findings), outcome.score or 0)).heat if mapped else None
