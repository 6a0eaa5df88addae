"""JSteg and OutGuess: LSB replacement in coefficients, which passes over 0 and 1.

A clean coefficient is as likely to be negative as positive, after any number of compressions. These tools turn -1 into
-2 and back, but leave +1 alone. Let n₁ and n₂ count the magnitudes 1 and 2 in a context. If a share b of the -1s is
flipped, and k·b of the -2s, then on average

    h(+1) - h(-1) = b/2·(n₁ - k·n₂), and h(-2) - h(+2) is about the same.

JSteg has k = 1. OutGuess flips more -2s until the overall histogram is restored, so k = Σ n₁ / Σ n₂.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Finding, Outcome, Region, Suspect
from glsnet_tf.analysis.statistical.coefficients.contexts import ZERO, component_histograms, magnitudes
from glsnet_tf.analysis.statistical.scoring import common_rate, score
from pipelines.io.jpeg import Jpeg

_THRESHOLD = 4.5
_LEAST_RATE = 0.004


class Fit(NamedTuple):
    z: float
    rate: float  # The share of usable coefficients that hold a bit.
    error: float  # Its standard error in theory.


def check(suspect: Suspect) -> Outcome:
    if suspect.jpeg is None:
        return Outcome()
    counts = suspect.shared(component_histograms)
    fits = {
        (restored, components): _fit(counts[:components], restored)
        for restored in (False, True)
        for components in {1, len(counts)}
    }
    evidence = max(fit.z for fit in fits.values()) / _THRESHOLD
    if evidence < 1:
        few = min(fit.error for fit in fits.values()) > 0.1
        note = "JSteg and OutGuess were not checked: the image has too little detail."
        return Outcome(score=score(evidence), unchecked=(note,) if few else ())
    (restored, components), fit = max(fits.items(), key=lambda item: item[1].rate / item[1].error)
    usable = counts[:components].sum() - counts[:components, ..., ZERO : ZERO + 2].sum()
    tool = "OutGuess" if restored else "JSteg"
    text = f"The lowest bit is overwritten in about {min(fit.rate, 1):.0%} of the usable coefficients, as {tool} does."
    bottom = suspect.jpeg.height if restored else _filled_rows(suspect.jpeg)
    place = "the whole image" if bottom == suspect.jpeg.height else f"rows 0 to {bottom - 1}"
    region, size = Region(0, 0, suspect.jpeg.width, bottom), round(min(fit.rate, 1) * usable / 8)
    finding = Finding(tool.lower(), "statistical", text, score(evidence), place, region, size)
    return Outcome((finding,), finding.score)


def _fit(counts: NDArray[np.float64], restored: bool) -> Fit:
    """Weighted least squares for b. Each mode of each component is one group."""
    counts = counts.reshape(len(counts), 64, *counts.shape[3:])[:, np.r_[2:8, 9:64]]  # Shading skews modes 1 and 8.
    sizes = magnitudes(counts)[..., 1:3]  # (components, modes, contexts, 2)
    skews = np.stack([counts[..., ZERO + 1] - counts[..., ZERO - 1], counts[..., ZERO - 2] - counts[..., ZERO + 2]], -1)
    pooled = sizes.sum(axis=1, keepdims=True) + 0.5
    ones, twos = pooled[..., :1], pooled[..., 1:]
    # The skew per coefficient at a rate of 1, which flips half.
    slopes = (ones - twos * (ones.sum() / twos.sum() if restored else 1)) / 4 / pooled
    totals, weights = (slopes * skews).sum(axis=2), (slopes**2 * sizes).sum(axis=2) + 1e-9
    rate, z = common_rate(totals.sum(axis=2), weights.sum(axis=2), weights.sum())
    # Some cameras round up more than down. That skews 1 and 2 the same way, and the tools skew them opposite ways.
    if (totals.sum(axis=(0, 1)) / weights.sum(axis=(0, 1))).min() < rate / 8 or rate < _LEAST_RATE:
        z = min(z, 0.8 * _THRESHOLD)
    return Fit(z, rate, float(weights.sum() ** -0.5))


def _filled_rows(image: Jpeg) -> int:
    """JSteg works from the top down. Its end is where the surplus of +1 over -1 stops growing."""
    plane = image.luma.coefficients
    plus, minus = ((plane == value).reshape(len(plane) // 8, -1).sum(axis=1).cumsum() for value in (1, -1))
    last = int(((plus - minus) / np.sqrt(plus + minus + 1)).argmax())
    return image.height if last > 0.9 * len(plus) else min(8 * (last + 1), image.height)
