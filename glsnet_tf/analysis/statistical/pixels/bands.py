"""Where the overwritten bits are: in the whole image or a band from one edge, and in all channels or one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.statistical.pixels.residuals import Part, Planes

ALL = slice(None)
WHOLE = (ALL, ALL, ALL)
_LEAST_CONTRAST = 4  # A part stands out if its rate is this many times that of the rest.


def strongest(terms: Planes, least_squares: Planes) -> tuple[Part, float]:
    """The part where the terms sum to the most standard errors, and that number.

    `least_squares` has one channel. It is added to the terms' squares, so that flat areas do not look certain.
    """
    best, best_z = WHOLE, -np.inf
    for axis, kept in ((1, "h"), (2, "w")):
        sums = _with_total(np.einsum(f"chw->c{kept}", terms))
        squares = _with_total(np.einsum(f"chw,chw->c{kept}", terms, terms) + np.einsum(f"chw->c{kept}", least_squares))
        for backwards in (False, True):
            order = slice(None, None, -1 if backwards else 1)
            z = sums[:, order].cumsum(axis=1) / np.sqrt(squares[:, order].cumsum(axis=1) + 1e-9)
            channel, last = map(int, np.unravel_index(z.argmax(), z.shape))
            if z[channel, last] > best_z:
                lines = slice(z.shape[1] - 1 - last, None) if backwards else slice(last + 1)
                channels = slice(channel - 1, channel) if channel else ALL
                best = (channels, lines, ALL) if axis == 1 else (channels, ALL, lines)
                best_z = z[channel, last]
    return best, float(best_z)


def widened(part: Part, terms: Planes, weights: Planes) -> Part:
    """The part, extended past each of its edges where the rate outside does not show that the hiding ends."""
    spread = np.broadcast_to(weights, terms.shape)
    for limit in range(3):
        if part[limit] == ALL:
            continue
        channels, rows, columns = (ALL if axis == limit else kept for axis, kept in enumerate(part))
        wider = channels, rows, columns
        rate = terms[part].sum() / spread[part].sum()
        due = rate * (spread[wider].sum() - spread[part].sum())  # What the rest would sum to at the same rate.
        found = terms[wider].sum() - terms[part].sum()
        error = np.sqrt(max(np.square(terms[wider]).sum() - np.square(terms[part]).sum(), 0))
        if terms[part].size == terms[wider].size or found > due / _LEAST_CONTRAST or due - found < 4 * error:
            part = wider
    return part


def _with_total(profiles: NDArray[Any]) -> NDArray[np.float64]:
    """(1 + channels, lines), with the sum over the channels first."""
    return np.vstack([profiles.sum(axis=0), profiles], dtype=np.float64)
