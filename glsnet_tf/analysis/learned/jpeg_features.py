"""What hiding does to a JPEG, in one tile of luma coefficients.

Changed coefficients no longer agree with their neighbours, and they break the picture at the edges of blocks. The
same picture, cut into blocks on a shifted grid, shows both: how it breaks, and what its counts would have been.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.learned.counting import limited, shares
from glsnet_tf.analysis.statistical.coefficients import contexts
from pipelines.arrays import Floats
from pipelines.io import dct
from pipelines.io.dct import Coefficients, Table

_U, _V = np.indices((8, 8)).reshape(2, 64)
_UPPER, _TRANSPOSED = np.flatnonzero(_U <= _V), 8 * _V + _U
_LEVELS = np.array([0.04, 0.12, 0.3, 0.7], np.float32)  # In units of the table's typical step.
_LOW = np.flatnonzero((_U + _V > 0) & (_U + _V <= 7))  # The modes whose coefficients are counted.
_BAND = np.array([0, 0, 1, 2, 2, 3, 3, 3], np.int16)[(_U + _V)[_LOW]]
_LARGEST = 7
_WIDE_BANDS = np.equal.outer(range(4), np.digitize(_U + _V, [3, 5, 8])).astype(np.float64)  # (4, 64)
# Each low mode's four neighbours. Where one is missing, or is the block's mean, the opposite one stands in.
_NEAREST_MODES = [
    np.where((at + side >= 0) & (at + side < 8) & (_LOW + side * step > 0), _LOW + side * step, _LOW - side * step)
    for at, step in ((_V[_LOW], 1), (_U[_LOW], 8))
    for side in (1, -1)
]
_SUM_LEVELS = np.searchsorted([1, 2, 3, 5, 8, 12], np.arange(17), side="right").astype(np.int16)
_PULL_LEVELS = -1.5, -0.7, -0.25, 0, 0.25, 0.7, 1.5
_AT_EDGES = 1.5 * dct.BASIS[:, [0, 7]] - 0.5 * dct.BASIS[:, [1, 6]]  # (8, 2): each cosine, carried on to both edges.


def features(tile: Coefficients, table: Table) -> Floats:
    pixels = dct.decompress(tile, table).clip(0, 255) - 128
    steps = table.ravel().astype(np.float32)
    typical = np.exp(np.log(steps[_LOW]).mean()) + 1
    own, shifted = _blocks(tile), _transform(pixels, 4, 4)
    expected, counted = np.rint(shifted / steps).astype(np.int16), _counts(own)
    context = np.log([*steps[[1, 8, 9, 18, 27, 63]], typical, tile.size, dct.nonzero_ac(tile) + 1])
    breaks = [_on_other_grids(pixels, shifted, typical), _roughness(pixels, typical)]
    parts = [counted, counted - _counts(expected), *breaks, context, _pulls(own, steps), _ratios(tile)]
    return np.concatenate([*parts, _by_mode(own, expected)], dtype=np.float32)


def _blocks(plane: NDArray[Any]) -> NDArray[Any]:
    """(block rows, block columns, 64)."""
    rows, columns = len(plane) // 8, plane.shape[1] // 8
    return plane[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(rows, columns, 64)


def _transform(pixels: Floats, down: int, across: int) -> Floats:
    blocks = _blocks(pixels[down:, across:])
    return (blocks.reshape(-1, 64) @ dct.TO_MODES).reshape(blocks.shape)


def _counts(blocks: NDArray[np.int16]) -> NDArray[Any]:
    """For four bands of frequency: the values, and their sizes beside those of the nearest modes and blocks."""
    span, sizes = 2 * _LARGEST + 1, np.minimum(np.abs(blocks), 4)
    own = sizes[..., _LOW]
    nearest_modes = np.add.reduce([sizes[..., modes] for modes in _NEAREST_MODES], dtype=np.int16)
    nearest_blocks = own[:-2, 1:-1] + own[2:, 1:-1] + own[1:-1, :-2] + own[1:-1, 2:]
    found = [shares(limited(blocks[..., _LOW], -_LARGEST, _LARGEST) + (_LARGEST + span * _BAND), 4 * span)]
    for size, around in (own, nearest_modes), (own[1:-1, 1:-1], nearest_blocks):
        found.append(shares((5 * _BAND + size) * 7 + _SUM_LEVELS.take(around), 4 * 5 * 7))
    return np.sqrt(np.concatenate(found))


def _ratios(tile: Coefficients) -> NDArray[Any]:
    """Log ratios between the counts of nearby values, by band and by the size of 16 neighbours.

    A tool moves these by about the same amount in any picture. A ratio of small counts is drawn towards zero.
    """
    by_band = np.tensordot(_WIDE_BANDS, contexts.histograms(tile).reshape(64, contexts.CONTEXTS, -1), 1)
    counts = np.concatenate(
        [by_band.reshape(4, -1, 2, contexts.VALUES).sum(axis=2).reshape(-1, contexts.VALUES), by_band.sum(axis=0)]
    )
    zero, one, two, three, four = contexts.magnitudes(counts)[:, :5].T
    logs = np.log(np.array([zero, one / 2, two / 2, three / 2, four / 2]) + 0.5)
    minus_one, minus_two, plus_one, plus_two = (counts[:, contexts.ZERO + value] for value in (-1, -2, 1, 2))
    lopsided = [(minus_one - plus_one) / (one + 60), (minus_two - plus_two) / (two + 30)]
    bends = np.diff(logs, 2, axis=0) * [two / (two + 10), three / (three + 10), four / (four + 10)]
    return np.concatenate([np.diff(logs[:3], axis=0) * (one / (one + 20)), bends, lopsided]).ravel()


def _by_mode(own: NDArray[np.int16], expected: NDArray[np.int16]) -> NDArray[Any]:
    """For each mode, the log odds of each size against the one below, less those of the shifted grid.

    F5 lowers the odds of 1 against 0 in every mode. An earlier compression makes each mode ragged in its own way.
    """

    def logs(blocks: NDArray[np.int16]) -> NDArray[Any]:
        sizes = np.minimum(np.abs(blocks[..., _LOW]), 6) + np.arange(0, 7 * len(_LOW), 7, dtype=np.int16)
        return np.log(shares(sizes, 7 * len(_LOW)).reshape(-1, 7) * sizes.size / len(_LOW) + 4)

    excess = np.diff(logs(own) - logs(expected))
    ragged = np.abs(np.diff(excess[:, :5])).mean(axis=1)
    return np.concatenate(
        [
            excess[:, :2].ravel(),
            excess[_BAND < 3, 2:5].ravel(),
            ragged,
            np.quantile(excess[:, :2], [0.1, 0.5, 0.9], axis=0).ravel(),
        ]
    )


def _on_other_grids(pixels: Floats, shifted: Floats, typical: float) -> NDArray[Any]:
    """How often each mode is small on five shifted grids, after DCTR (Holub and Fridrich, 2015)."""

    def small(blocks: Floats) -> Floats:
        below = np.abs(blocks).reshape(-1, 64) < (_LEVELS * np.float32(typical))[:, None, None]
        return np.full(below.shape[1], 1 / below.shape[1], np.float32) @ below.astype(np.float32)  # (levels, 64)

    across, down, after, before = (small(_transform(pixels, *shift)) for shift in ((0, 4), (4, 0), (1, 1), (7, 7)))
    # Rows and columns count as one.
    diagonal = [(grid + grid[:, _TRANSPOSED])[:, _UPPER].ravel() for grid in (small(shifted), after + before)]
    return np.sqrt(np.concatenate([(across + down[:, _TRANSPOSED]).ravel(), *diagonal]))


def _roughness(pixels: Floats, typical: float) -> NDArray[Any]:
    """The energy of three residuals in each of a block's 8 lines, against their mean, from calm blocks to busy ones."""
    found = []
    for turned in (pixels, pixels.T.copy()):
        slopes = np.diff(turned, axis=0)
        third = np.diff(slopes, 2, axis=0)[2:-3]  # Row 3 of every 8 is centred on an edge between blocks.
        lines = []
        for residual in (slopes[3:-4], third, np.diff(third, axis=1, append=third[:, -1:])):
            energy = np.square(residual).reshape(-1, 8) @ np.full(8, 1 / (8 * typical**2), np.float32)
            lines.append(np.log(energy + 1e-3).reshape(len(third) // 8, 8, -1).swapaxes(1, 2).reshape(-1, 8))
        energies = np.stack(lines, axis=1)  # (blocks, residuals, lines)
        by_calm = energies[energies.sum(axis=(1, 2)).argsort(kind="stable")]
        means = np.array([part.mean(axis=0) for part in np.array_split(by_calm, 4)])
        found.append(means - means.mean(axis=2, keepdims=True))
    return ((found[0] + found[1]) / 2).ravel()


def _pulls(blocks: NDArray[np.int16], steps: Floats) -> NDArray[Any]:
    """How much each coefficient adds to the jumps at its block's edges, in steps away from zero, by band and size."""

    def sideways(values: Floats) -> Floats:
        """The gradient of Σ jump² / 2 over the left and right edges. `values` is (block rows, block columns, 8, 8)."""
        edges = (values.reshape(-1, 8) @ _AT_EDGES).reshape(*values.shape[:3], 2)
        jumps = np.zeros_like(edges)
        jumps[:, 1:, :, 0] = edges[:, 1:, :, 0] - edges[:, :-1, :, 1]
        jumps[:, :-1, :, 1] = -jumps[:, 1:, :, 0]
        return (jumps.reshape(-1, 2) @ _AT_EDGES.T).reshape(values.shape)

    values, turn = (blocks * steps).reshape(*blocks.shape[:2], 8, 8), (1, 0, 3, 2)
    pulls = (sideways(values) + sideways(values.transpose(turn)).transpose(turn)).reshape(blocks.shape)
    own, pulls = blocks[..., _LOW], pulls[..., _LOW] / steps[_LOW]
    outward = np.where(own == 0, np.abs(pulls), pulls * np.sign(own))
    level = np.add.reduce([outward > least for least in _PULL_LEVELS], dtype=np.int16)
    return np.sqrt(shares((4 * _BAND + np.minimum(np.abs(own), 3)) * 8 + level, 128))
