"""Tests by trained detectors, the shipped ones or the user's own, and their thresholds for a known source."""

import functools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from glsnet_tf.analysis.evidence import Check, Suspect
from glsnet_tf.analysis.learned import shipped
from glsnet_tf.analysis.learned.classifier import Reading
from glsnet_tf.analysis.learned.subjects import SUBJECTS, Subject
from glsnet_tf.analysis.learned.thresholds import LEAST_REFERENCES, Thresholds
from pipelines.data.datasets import image_files
from pipelines.errors import DamagedRunError, StegoError
from pipelines.io.files import StrPath
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import notices

Result = TypeVar("Result")


def checks(model: StrPath | None = None, reference: StrPath | None = None) -> tuple[Check, ...]:
    """`model` is a run to use in place of the shipped detectors. `reference` has clean images for thresholds."""
    # Arrays are read here, before any thread starts: NumPy uses Python's parser, which can fail in threads on 3.11.
    if model is None:
        for subject in SUBJECTS.values():
            shipped.load(subject)
        return (functools.partial(shipped.check, {} if reference is None else _fitted_thresholds(reference)),)
    from glsnet_tf.analysis.learned import own

    detector = own.open_detector(model)
    if reference is None:
        return (functools.partial(own.check, detector, None),)
    judged = _read_all(reference, functools.partial(own.judge, detector))
    if len(judged) < LEAST_REFERENCES:
        raise _too_few(reference)
    return (functools.partial(own.check, detector, own.threshold(judged)),)


def _fitted_thresholds(reference: StrPath) -> dict[Subject, Thresholds]:
    readings: dict[Subject, list[Reading]] = defaultdict(list)
    for subject, reading in _read_all(reference, shipped.read):
        readings[subject].append(reading)
    if all(len(clean) < LEAST_REFERENCES for clean in readings.values()):
        raise _too_few(reference)
    fitted = {}
    for subject, clean in readings.items():
        if len(clean) < LEAST_REFERENCES:
            notices.warning("Too few %s images in %s to set a threshold: %d.", subject.name, reference, len(clean))
            continue
        usual = shipped.load(subject).thresholds
        fitted[subject] = usual.fitted_to(clean)
        notices.info("Set the thresholds for %s images on %d reference images.", subject.name, len(clean))
        if flagged := sum(map(usual.flags, clean)):
            notices.warning("%d of the reference images would be flagged themselves. They are taken as clean.", flagged)
    return fitted


def _read_all(reference: StrPath, read: Callable[[Suspect], Result]) -> list[Result]:
    def attempt(file: Path) -> Result | None:
        try:
            return read(Suspect(file))
        except DamagedRunError:
            raise
        except StegoError as error:
            notices.warning("Left %s out of the reference. %s", file, error)
            return None

    results = map_on_all_cores(attempt, image_files(reference), "Reading the reference")
    return [result for result in results if result is not None]


def _too_few(reference: StrPath) -> StegoError:
    return StegoError(
        f"{reference} has too few usable images for a reference. "
        f"Give at least {LEAST_REFERENCES} clean ones of the suspects' kind: colour, grey or JPEG."
    )
