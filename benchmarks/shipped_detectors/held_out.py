"""Thresholds and tables from the scores that each source got from the network that never saw it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from benchmarks.shipped_detectors.samples import CLEAN, HIDINGS, REAL, TRAINED_ONLY, Label
from benchmarks.tools import table
from glsnet_tf.analysis.learned.classifier import Reading
from glsnet_tf.analysis.learned.thresholds import SIZES, Thresholds, size_of

Row = TypeVar("Row")
Scored: TypeAlias = tuple[Label, Reading]
Judged: TypeAlias = tuple[Label, Reading, Thresholds]

# Shares of the clean images, of real and made sources together.
_OVERALL_ALARMS, _REGIONAL_ALARMS, _UNFAMILIAR = 0.005, 0.001, 0.002
# In log-odds. A new source can mislead every tile alike, which no mean evens out, so large images keep this margin.
_LEAST_OVERALL = {"colour": 3.0, "grey": 2.0, "jpeg": 2.5}
_LEAST_REGIONAL = 6.0
_REFERENCES = 30


def without_each(folds: Sequence[Sequence[Row]]) -> Iterator[list[Row]]:
    for left_out in folds:
        yield [row for fold in folds if fold is not left_out for row in fold]


def thresholds(name: str, scored: Sequence[Scored]) -> Thresholds:
    def top(share: float, values: list[float]) -> float:
        return float(np.quantile(values, 1 - share))

    clean = [reading for label, reading in scored if label.hiding == CLEAN]
    by_size = [[reading.overall for reading in clean if size_of(reading) == size] for size in range(len(SIZES))]
    return Thresholds(
        overall=[max(top(_OVERALL_ALARMS, scores), _LEAST_OVERALL[name]) for scores in by_size],
        regional=max(
            top(_REGIONAL_ALARMS, [reading.regional for reading in clean if size_of(reading)]), _LEAST_REGIONAL
        ),
        distance=top(_UNFAMILIAR, [reading.distance for _, reading in scored]),
    )


def print_tables(name: str, folds: Sequence[Sequence[Scored]]) -> None:
    """Here each fold's thresholds come from the other folds too."""
    groups: dict[tuple[bool, str], list[Judged]] = defaultdict(list)
    for fold, others in zip(folds, without_each(folds), strict=True):
        limits = thresholds(name, others)
        for label, reading in fold:
            is_made = label.origin != REAL
            groups[is_made, f"Made: {label.origin}" if is_made else label.source].append((label, reading, limits))
    real = {key[1]: groups[key] for key in sorted(groups) if not key[0]}
    made = {key[1]: groups[key] for key in sorted(groups) if key[0]}
    everything = {**real, "**All real**": [row for rows in real.values() for row in rows], **made}
    hidings = [f"`{hiding}`" for hiding in _measured(name)]
    header = ["Source", "Clean, whole", "Clean, crops", "Clean, one tile", "Cannot tell", "Stego crops", *hidings]
    table(header, ([source, *_cells(name, rows)] for source, rows in everything.items()))
    referred = [row for rows in real.values() for row in _with_reference(rows)]
    table(header, [[f"All real, with {_REFERENCES} references", *_cells(name, referred)]])


def _measured(name: str) -> list[str]:
    return [hiding for hiding in HIDINGS[name] if hiding != TRAINED_ONLY]


def _with_reference(rows: Sequence[Judged]) -> list[Judged]:
    """The last clean crops set the thresholds for the rest. They have no stegos."""
    crops = [row for row in rows if row[0].hiding == CLEAN and row[0].size == "crop"]
    limits = rows[0][2].fitted_to([reading for _, reading, _ in crops[-_REFERENCES:]])
    taken = {id(row) for row in crops[-_REFERENCES:]}
    return [(row[0], row[1], limits) for row in rows if id(row) not in taken]


def _cells(name: str, rows: Sequence[Judged]) -> list[str]:
    def outcomes(hiding: str, size: str, test: Callable[[Thresholds, Reading], bool] = Thresholds.flags) -> list[bool]:
        return [
            test(limits, reading) for label, reading, limits in rows if (label.hiding, label.size) == (hiding, size)
        ]

    def cannot_tell(limits: Thresholds, reading: Reading) -> bool:
        return not limits.flags(reading) and (not limits.knows(reading) or reading.is_doubtful)

    def percent(found: list[bool]) -> str:
        return f"{np.mean(found):.0%}" if found else ""

    clean = [outcomes(CLEAN, size) for size in ("whole", "crop", "tile")]
    stegos = [outcomes(hiding, "crop") for hiding in _measured(name)]
    counts = [f"{sum(found)}/{len(found)}" if found else "" for found in clean]
    return [*counts, percent(outcomes(CLEAN, "crop", cannot_tell)), str(max(map(len, stegos))), *map(percent, stegos)]
