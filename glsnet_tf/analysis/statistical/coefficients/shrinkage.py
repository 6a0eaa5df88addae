"""F5, which moves coefficients towards zero, so that many ±1 become 0.

The cover's histograms are estimated by calibration (Fridrich, Goljan and Hogea, 2002): decode, cut four pixels off each
edge, and compress again. Where neighbours are large the histogram is nearly level, so changing a share b of the
non-zero coefficients multiplies the odds of 0 against ±1 by about 1 + 2b, in every mode, and leaves the other odds.
"""

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Finding, Outcome, Suspect
from glsnet_tf.analysis.statistical.coefficients.contexts import component_histograms, histograms, magnitudes
from glsnet_tf.analysis.statistical.scoring import common_rate, score
from pipelines.io import dct, jpeg

_LONGEST_SIDE = 2048  # F5 spreads its changes evenly, so the middle of a large image will do.
_QUIET, _BUSY, _BUSIEST = slice(2, 7), slice(7, None), slice(9, None)  # Of the contexts.
_BITS_PER_CHANGE = 1.8  # At half of the capacity.
_LEAST_EXCESS = 0.17
_MOST_EXCESS = 0.9  # More than a full cover has.


def check(suspect: Suspect) -> Outcome:
    if suspect.jpeg is None:
        return Outcome()
    luma = suspect.jpeg.luma
    if min(luma.coefficients.shape) < 32:
        return _unchecked("the image is too small")
    top, left = (max(side - _LONGEST_SIDE, 0) // 16 * 8 for side in luma.coefficients.shape)
    middle = luma.coefficients[top : top + _LONGEST_SIDE, left : left + _LONGEST_SIDE]
    whole = middle.shape == luma.coefficients.shape
    seen = magnitudes(suspect.shared(component_histograms)[0] if whole else histograms(middle))
    cover = magnitudes(histograms(_calibrated(middle, luma.table)))

    surplus, variance = _surplus(seen, cover, 0, _BUSY)
    if variance.sum() < 100:
        return _unchecked("the image has too little detail")
    excess, z = common_rate(surplus, variance, variance.sum())
    # Compressing twice can widen the bin of 0 too. But it does so unevenly over the modes, ripples the larger values,
    # and adds more 2s in quiet contexts. The excess counts only as far as those signs do not explain it.
    unevenness = _spread(surplus - excess * variance, variance)
    ripple = _spread(*np.hstack([_surplus(seen, cover, size, _BUSIEST) for size in range(1, 6)]))
    quiet_surplus, quiet_variance = _surplus(seen, cover, 1, _QUIET)
    added_twos = np.clip(-quiet_surplus.sum() / (quiet_variance.sum() + 1) - 0.45, 0, 1)
    unexplained = excess - 0.6 * unevenness - 0.5 * ripple - 0.3 * added_twos
    evidence = min(z / 4.5, unexplained / _LEAST_EXCESS)
    if excess > _MOST_EXCESS or unevenness > 0.3 or (evidence < 1 and unevenness + ripple > 0.4):
        return _unchecked("the image was compressed twice, or is no photo")
    if evidence < 1:
        return Outcome(score=score(evidence))
    if not np.array_equal(luma.table, jpeg.luma_table(jpeg.quality(luma.table))):  # F5 uses libjpeg's tables.
        return _unchecked("the image has many zeros, but its encoder is unknown and may round that way")
    changed = np.expm1(excess) / 2
    text = f"About {changed:.0%} of the non-zero coefficients have moved towards zero, as with F5."
    nonzero = sum(dct.nonzero_ac(part.coefficients) for part in suspect.jpeg.components)
    size = round(_BITS_PER_CHANGE * changed * nonzero / 8)
    finding = Finding("f5", "statistical", text, score(evidence), "the whole image", size=size)
    return Outcome((finding,), finding.score)


def _unchecked(reason: str) -> Outcome:
    return Outcome(unchecked=(f"F5 was not checked: {reason}.",))


def _calibrated(coefficients: dct.Coefficients, table: dct.Table) -> dct.Coefficients:
    pixels = np.rint(dct.decompress(coefficients, table)[4:-4, 4:-4]).clip(0, 255) - 128
    steps = np.tile(np.maximum(table, 1).astype(np.float32), np.floor_divide(pixels.shape, 8))
    return np.rint(dct.transform(pixels) / steps).astype(np.int16)


def _surplus(seen: NDArray[np.float64], cover: NDArray[np.float64], size: int, contexts: slice) -> NDArray[np.float64]:
    """(2, modes): how many more of `size`, against `size + 1`, are seen than the cover has, and that count's variance.

    These are Mantel and Haenszel's sums. Their ratio estimates the log of the odds ratio.
    """
    pairs = np.stack([seen, cover])[..., contexts, size : size + 2].reshape(2, 64, -1, 2)
    by_image, by_size, total = pairs.sum(axis=3), pairs.sum(axis=0), pairs.sum(axis=(0, 3)) + 1e-9
    surplus = pairs[0, ..., 0] - by_image[0] * by_size[..., 0] / total
    variance = by_image[0] * by_image[1] * by_size[..., 0] * by_size[..., 1] / (total**2 * np.maximum(total - 1, 1))
    return np.stack([surplus, variance]).sum(axis=2)


def _spread(surplus: NDArray[np.float64], variance: NDArray[np.float64]) -> float:
    """The root mean square of the log odds ratios, less what chance gives."""
    return float(np.sqrt(max((surplus**2 - variance).sum(), 0) / (variance @ variance + 1e-9)))
