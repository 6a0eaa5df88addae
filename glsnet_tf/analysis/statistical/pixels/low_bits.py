"""LSB replacement, and several low planes of random bits: in a whole image, a band from an edge, or one channel."""

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Finding, Outcome, Region, Suspect
from glsnet_tf.analysis.statistical.pixels import bands, replacement
from glsnet_tf.analysis.statistical.pixels.residuals import Part, Planes, Residuals, residuals
from glsnet_tf.analysis.statistical.pixels.survey import Survey, cell_sums, exact_pixels, survey
from glsnet_tf.analysis.statistical.scoring import score, scores

_LEAST_Z = 4.5  # Of the best of all bands, which is seldom under 2.5 in a clean image.
_WORST_ERROR = 0.05  # Of the rate. Beyond it, a rate of 0.2 would often be missed.


def check(suspect: Suspect) -> Outcome:
    if (pixels := suspect.shared(exact_pixels)) is None:
        return Outcome()
    seen = survey(pixels)
    fit = residuals(seen.pixels)
    strongest = 0.0
    # Many random planes bury the lowest in their own noise, so the third is asked too, and first.
    for plane in (2, 0):
        terms = fit.signed(plane)
        band, z = bands.strongest(terms, fit.weights / np.float32(4**plane))
        if z < _LEAST_Z or (plane and terms[band].sum() < np.broadcast_to(fit.weights, terms.shape)[band].sum() / 2):
            continue
        band = bands.widened(band, terms, fit.weights)
        for part in [band] if band == bands.WHOLE else [band, bands.WHOLE]:
            planes, evidence = _judged(fit, part, lowest_only=plane == 0)
            evidence = min(evidence, z / _LEAST_Z)
            if evidence >= 1:
                finding = _finding(seen, fit, part, planes, evidence)
                return Outcome((finding,), finding.score, heat=_heat(seen, terms[part[0]]))
            strongest = max(strongest, evidence)
    error = 2 * np.linalg.norm(fit.weighted) / (len(fit.weighted) * fit.weights.sum())
    if error > _WORST_ERROR:
        note = f"LSB replacement below {min(4 * error, 1):.1f} bits per sample was not checked: too small or too noisy."
        return Outcome(score=score(strongest), unchecked=(note,))
    return Outcome(score=score(strongest))


def _judged(fit: Residuals, part: Part, *, lowest_only: bool) -> tuple[int, float]:
    """The number of wholly random planes, which is 0 if only some lowest bits are overwritten, and the evidence."""
    table = fit.by_value(_trimmed(part, fit.samples.shape))
    planes, evidence = replacement.whole_planes(table)
    if evidence >= 1 and (lowest_only or planes > 2):
        return planes, evidence
    return 0, max(replacement.at_all_levels(table), replacement.in_flat_colours(table)) if lowest_only else 0


def _trimmed(part: Part, shape: tuple[int, ...]) -> Part:
    """A band without the lines at its inner edge, which may be only partly filled."""
    inner = []
    for lines, length in zip(part[1:], shape[1:], strict=True):
        start, stop, _ = lines.indices(length)
        margin = min((stop - start) // 8, 4)
        inner.append(slice(start and start + margin, stop if stop == length else stop - margin))
    return part[0], inner[0], inner[1]


def _finding(seen: Survey, fit: Residuals, part: Part, planes: int, evidence: float) -> Finding:
    rows, columns, channels = seen.rows[part[1]], seen.columns[part[2]], len(fit.samples[part[0]])
    region = Region(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
    bits = planes or fit.rate(part)
    size = round(bits * channels * (region.right - region.left) * (region.bottom - region.top) / 8)
    places = [
        f"{name} {lines[0]} to {lines[-1]}"
        for name, lines, limit in (("rows", rows, part[1]), ("columns", columns, part[2]))
        if limit != bands.ALL
    ]
    if part[0] != bands.ALL:
        places.append(f"the {('red', 'green', 'blue')[part[0].start]} channel")
    if planes > 1:
        test, text = "random-planes", f"The lowest {planes} bit planes are random, and unrelated to the picture."
    else:
        test, text = "lsb-replacement", f"The lowest bit is overwritten in about {bits:.0%} of the samples."
    return Finding(test, "statistical", text, score(evidence), " of ".join(places) or "the whole image", region, size)


def _heat(seen: Survey, terms: Planes) -> NDArray[np.float32]:
    totals, squares = (cell_sums(plane.sum(axis=0), seen.rows, seen.columns, 32) for plane in (terms, terms**2))
    return scores(totals / np.sqrt(squares + 1e-9) / 2.5)
