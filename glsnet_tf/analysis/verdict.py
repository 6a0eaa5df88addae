"""One verdict on an image from the outcomes of all tests."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from glsnet_tf.analysis.evidence import THRESHOLD, Finding, Outcome

_KINDS = ("certain", "statistical", "learned")
_JUST_FLAGGED = math.nextafter(THRESHOLD, 1)


@dataclass(frozen=True)
class Verdict:
    """An image is `stego` if it has findings, and its `score` is then above 0.5.

    `familiar` is False if the trained detectors were not validated on images like it. `unchecked` says what the tests
    could not look at. A file that cannot be read, and in which nothing was found, has an `error` and no score.
    """

    path: str
    score: float | None = None
    stego: bool | None = None
    familiar: bool | None = None
    error: str | None = None
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
    sha256: str | None = None

    @property
    def label(self) -> str:
        return "stego" if self.stego else "not flagged" if self.error is None else "unreadable"

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        for finding in fields["findings"]:
            del finding["content"]
            finding["region"] = finding["region"] and finding["region"]._asdict()
        return fields


def combined(path: str, outcomes: Sequence[Outcome]) -> Verdict:
    """The score is the highest of any test's. Each test's threshold leaves room for the others' false alarms."""
    findings = sorted(
        (finding for outcome in outcomes for finding in outcome.findings),
        key=lambda finding: (_KINDS.index(finding.kind), -finding.score),
    )
    if findings:
        score = max(_JUST_FLAGGED, *(finding.score for finding in findings))
    else:
        score = min(max((outcome.score or 0 for outcome in outcomes), default=0), THRESHOLD)
    familiar = {outcome.familiar for outcome in outcomes} - {None} == {True}
    unchecked = dict.fromkeys(note for outcome in outcomes for note in outcome.unchecked)
    return Verdict(path, float(score), bool(findings), familiar, None, tuple(findings), tuple(unchecked))


def suspicion(verdict: Verdict) -> tuple[bool, bool, float]:
    """A key that sorts the most suspicious first, and unreadable files last."""
    is_certain = any(finding.kind == "certain" for finding in verdict.findings)
    return verdict.error is not None, not is_certain, -(verdict.score or 0)
