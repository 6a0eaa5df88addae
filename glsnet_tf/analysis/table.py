"""Verdicts as lines of text for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from glsnet_tf.analysis.evidence import Finding
from glsnet_tf.analysis.verdict import Verdict, suspicion
from pipelines.terminal import escape

_INDENT = " " * 7
_MOST_NOTES = 6


def table(verdicts: Sequence[Verdict]) -> Iterator[str]:
    """The most suspicious first, each with its findings; then what was not checked, and the counts."""
    judged = sorted((verdict for verdict in verdicts if verdict.error is None), key=suspicion)
    if not judged:
        return
    yield "score  verdict      image"
    for verdict in judged:
        note = "  (*)" if verdict.familiar is False else ""
        yield f"{verdict.score:.3f}  {verdict.label:11}  {escape(verdict.path)}{note}"
        for finding in verdict.findings:
            yield escape(f"{_INDENT}{finding.kind:11}  {finding.test}: {finding.text}")
            if extent := details(finding):
                yield escape(f"{_INDENT}{'':11}  {extent}")
    yield ""
    if any(verdict.familiar is False for verdict in judged):
        yield "(*) Unlike the training covers: a trained detector's score is unreliable here."
    notes = Counter(note for verdict in judged for note in verdict.unchecked)
    first_with = {note: verdict.path for verdict in reversed(judged) for note in verdict.unchecked}
    for note, count in notes.most_common(_MOST_NOTES):
        yield escape(f"Note on {first_with[note] if count == 1 else f'{count:,} images'}: {note}")
    if len(notes) > _MOST_NOTES:
        yield f"There are {len(notes) - _MOST_NOTES:,} more notes on what was not checked: use --json or --report."
    yield counts(verdicts)


def details(finding: Finding) -> str:
    """Its size and place, and where it was saved."""
    size = None if finding.size is None else f"{'' if finding.kind == 'certain' else 'about '}{finding.size:,} bytes"
    return "; ".join(filter(None, (size, finding.place, finding.saved and f"saved as {finding.saved}")))


def counts(verdicts: Sequence[Verdict]) -> str:
    labels = Counter(verdict.label for verdict in verdicts)
    certain = sum(any(finding.kind == "certain" for finding in verdict.findings) for verdict in verdicts)
    parts = [f"{labels['stego']:,} flagged" + f" ({certain:,} with certain findings)" * bool(certain)]
    parts += [f"{labels[label]:,} {label}" for label in ("not flagged", "unreadable") if labels[label]]
    return f"{len(verdicts):,} {'image' if len(verdicts) == 1 else 'images'}: {', '.join(parts)}."
