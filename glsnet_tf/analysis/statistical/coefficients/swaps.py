"""steghide, which swaps non-zero coefficients that differ by one, and so keeps the overall histogram.

Where a coefficient's neighbours are nearly all zero, a clean one is almost never ±2. steghide takes no notice of
neighbours, and turns the same share of ±1 into ±2 there as anywhere else.
"""

import numpy as np

from glsnet_tf.analysis.evidence import Finding, Outcome, Suspect
from glsnet_tf.analysis.statistical.coefficients.contexts import ZERO, component_histograms, magnitudes
from glsnet_tf.analysis.statistical.scoring import common_rate, score

_QUIET_CONTEXTS = 5
_LEAST_RATE, _MOST_RATE = 0.022, 0.14  # A full cover has about 0.11. More comes from compressing twice.
_RATE_PER_BIT = 0.3  # Measured, per bit hidden in a non-zero coefficient.


def check(suspect: Suspect) -> Outcome:
    if suspect.jpeg is None:
        return Outcome()
    counts = suspect.shared(component_histograms)
    sizes = magnitudes(counts)
    quiet = sizes.reshape(len(sizes), 64, *sizes.shape[3:])[:, :, :_QUIET_CONTEXTS]  # (components, modes, contexts, 8)
    pooled = quiet.sum(axis=1, keepdims=True)
    busy = 1 - pooled[..., 0] / (pooled.sum(axis=-1) + 1e-9)
    natural = 0.002 + 0.08 * busy  # A generous share of 2 among 1 and 2, in photos.
    weights = np.where(busy < 0.2, np.log1p(0.04 / natural) / np.log1p(0.04 / 0.002), 0)
    small = quiet[..., 1] + quiet[..., 2]
    # Graphics do have lone large values, and then 3 and more as well.
    expected = small * natural + 2 * quiet[..., 3:].sum(axis=-1)
    trials, twos, allowed = ((weights * cells).sum(axis=-1) for cells in (small, quiet[..., 2], expected))
    if trials.sum() < 150 or allowed.sum() > 0.05 * trials.sum():
        return Outcome(unchecked=("steghide was not checked: the image has too few areas of faint, even detail.",))
    rate, z_by_mode = common_rate(twos - allowed, trials, twos.sum())
    seen, due = twos.sum() + 1e-9, allowed.sum() + 0.5
    z = np.sign(seen - due) * np.sqrt(2 * (seen * np.log(seen / due) - seen + due))  # From Poisson's likelihood ratio.
    # Compressing twice can add 2s as well, but fewer and fewer towards the quietest contexts.
    small_so_far, twos_so_far = (cells.sum(axis=(0, 1)).cumsum() for cells in (small, quiet[..., 2]))
    quietest = min(int(np.searchsorted(small_so_far, 250)), _QUIET_CONTEXTS - 1)
    floor = twos_so_far[quietest] / small_so_far[quietest]
    # JSteg and OutGuess make only -2s, and have their own test.
    minus, plus = (counts[..., : quietest + 1, ZERO + value].sum() for value in (-2, 2))
    fits = rate < _MOST_RATE and minus < 3 * plus + 5
    evidence = min(z / 5, z_by_mode / 3.5, rate / _LEAST_RATE, floor / 0.027) if fits else 0
    if evidence < 1:
        return Outcome(score=score(evidence))
    text = f"In smooth areas {rate:.0%} of the coefficients ±1 have become ±2, as with steghide."
    size = round(min(rate / _RATE_PER_BIT, 1 / 3) * sizes[..., 1:].sum() / 8)
    finding = Finding("steghide", "statistical", text, score(evidence), "the whole image", size=size)
    return Outcome((finding,), finding.score)
