"""Small changes to an image that was decoded from a JPEG (JPEG compatibility: Fridrich, Goljan and Du, 2001).

Quantising the luma again gives back the JPEG's own, so every later change to it can be seen. Edits make large changes,
or ones that follow the picture or each other. Hidden data leaves unrelated pixels off by one. Chroma is not rebuilt,
so the test does not depend on how it was subsampled.
"""

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.evidence import Finding, Outcome, Region, Suspect
from glsnet_tf.analysis.statistical.pixels import blocks
from glsnet_tf.analysis.statistical.pixels.survey import cell_sums, exact_pixels, survey
from glsnet_tf.analysis.statistical.scoring import score, scores
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_NEVER = 4096  # A step that makes every coefficient zero.
_PROBED_BLOCKS = 400
_LEAST_MODES = 4  # With a visible step.
_LEAST_BLOCKS = 12  # With changed pixels.
_ROUNDING = 12**-0.5  # The standard deviation of a rounding error.


def check(suspect: Suspect) -> Outcome:
    if (pixels := suspect.shared(exact_pixels)) is None or (origin := _origin(pixels)) is None:
        return Outcome()
    seen = survey(pixels[origin[0] :, origin[1] :])
    grid = blocks.cut(seen.pixels)
    flat = grid.reshape(-1, 64, pixels.shape[2])
    telling, luma, coefficients = blocks.telling(flat)
    if len(telling) < _LEAST_BLOCKS:
        return Outcome(unchecked=("The pixels were not compared with the JPEG they came from: too little detail.",))
    steps = blocks.with_small_steps(blocks.steps(coefficients), coefficients)
    divisors = np.where(steps > 0, steps, _NEVER).astype(np.float32)
    errors = coefficients - divisors * np.rint(coefficients / divisors)
    decoded, slack = _decoded(luma, errors, steps)
    changes = luma - luma.clip(np.rint(decoded - slack), np.rint(decoded + slack))
    largest = np.abs(changes).max(axis=1)
    edited = (largest > 1) | (slack[:, 0] > np.median(slack) + 0.35)
    touched = (largest == 1) & ~edited & (slack[:, 0] < 0.7)
    # The soft rim of an edit also has small changes, so they must far outnumber the edited blocks.
    evidence = touched.sum() / (_LEAST_BLOCKS + 4 * edited.sum())
    if edited.mean() > 0.2 or (
        evidence >= 1
        and (
            _is_rescaled(coefficients[touched][:, steps > 3], errors[touched][:, steps > 3])
            or _is_recoloured(flat[telling[touched]][changes[touched] != 0])
            or not _are_whole_steps((luma - decoded)[touched], changes[touched], slack[touched])
            or _is_patterned(changes[touched], decoded[touched])
        )
    ):
        note = "The pixels were not compared with the JPEG they came from: it was edited, or not decoded exactly."
        return Outcome(unchecked=(note,))
    if evidence < 1:
        return Outcome(score=score(evidence))

    counts = np.zeros(grid.shape[:2], np.float32)
    counts.ravel()[telling[touched]] = np.count_nonzero(changes[touched], axis=1)
    rows, columns = seen.rows[::8][: len(grid)] + origin[0], seen.columns[::8][: grid.shape[1]] + origin[1]
    down, across = rows[counts.any(axis=1)], columns[counts.any(axis=0)]
    region = Region(int(across[0]), int(down[0]), int(across[-1]) + 8, int(down[-1]) + 8)
    changed = round(float(counts.sum()) * pixels.size / grid.size)
    text = f"The image was a JPEG, and at least {changed:,} scattered pixels have been changed by one since."
    place = f"rows {region.top} to {region.bottom - 1}, columns {region.left} to {region.right - 1}"
    # Without coding, a change hides two bits.
    finding = Finding("former-jpeg", "statistical", text, score(evidence), place, region, changed // 4)
    return Outcome((finding,), finding.score, heat=scores(np.sqrt(cell_sums(counts, rows, columns, 2))))


def _origin(pixels: Pixels) -> tuple[int, int] | None:
    """Where the JPEG's first whole block starts, or None if the image shows no quantisation."""
    for top, left in dict.fromkeys([(0, 0), blocks.likeliest_origin(pixels)]):
        grid = blocks.cut(pixels[top:, left:])
        count = len(grid) * grid.shape[1]
        chosen = np.linspace(0, count - 1, min(count, _PROBED_BLOCKS)).astype(np.intp)
        coefficients = blocks.telling(grid[np.divmod(chosen, grid.shape[1])].reshape(len(chosen), 64, -1))[2]
        if np.count_nonzero(blocks.steps(coefficients)) >= _LEAST_MODES:
            return top, left
    return None


def _decoded(luma: Floats, errors: Floats, steps: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The JPEG's luma before it was rounded, as (blocks, 64), and how far that may be out, as (blocks, 1)."""
    stepped = steps > 0
    noise = 1.5 * np.median(np.abs(errors[:500, stepped])) if stepped.any() else 0
    # A coefficient about halfway between two multiples may belong to either. A mode without a visible step is either
    # nearly always zero, or too finely quantised to be of use.
    stray = np.abs(errors) > np.where(stepped, np.minimum(0.38 * steps, 3), 4 * max(noise, _ROUNDING))
    unknown = stray | (~stepped & (stray.mean(axis=0) > 0.05))
    decoded = luma - blocks.restored(np.where(unknown, 0, errors))
    # Exact decoders differ a little before they round, and each unknown coefficient adds some noise.
    slack = (0.15 + 4 * _ROUNDING * np.sqrt(unknown.mean(axis=1, keepdims=True))).astype(np.float32)
    return decoded, slack


def _is_rescaled(coefficients: Floats, errors: Floats) -> bool:
    """A change of brightness or contrast stretches the steps, so values other than zero miss their multiples most."""
    nonzero, squares = np.abs(coefficients) > 2.5, np.minimum(errors**2, 9)
    return bool(nonzero.any() and not nonzero.all() and squares[nonzero].mean() > 1.25 * squares[~nonzero].mean())


def _is_recoloured(changed: Pixels) -> bool:
    """A change of saturation or hue moves the luma only by rounding, and so hardly further than a half."""
    luma = blocks.exact_luma(changed)
    return bool(np.abs(luma - np.rint(luma)).mean() > 0.37)


def _are_whole_steps(errors: Floats, changes: Floats, slack: Floats) -> bool:
    """A change by one lands anywhere up to 1½ from the exact value. An inexact decoder only just crosses ½."""
    reach = ((np.abs(errors) - 0.5 - slack) / (1 - slack))[changes != 0].mean()
    return bool(0.38 - 0.2 * slack.mean() < reach < 0.67)  # Unknown coefficients soak up part of each change.


def _is_patterned(changes: Floats, luma: Floats) -> bool:
    """Whether the changes' signs agree with each other or with the picture, as after an edit."""

    def agreement(signs: Floats, doubt: float) -> float:
        """From 0 to 1, less `doubt` standard errors."""
        count = np.count_nonzero(signs) + 5
        return float(abs(signs.sum()) / count - doubt / np.sqrt(count))

    changes, luma = changes.reshape(-1, 8, 8), luma.reshape(-1, 8, 8)
    padded = np.pad(luma, ((0, 0), (1, 1), (1, 1)), "edge")
    sharpness = 4 * luma - padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1] - padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    sharpness[np.abs(sharpness) < 4] = 0  # So little may come from the change itself.
    with_picture = max(agreement(changes * np.sign(side), 1.5) for side in (1, sharpness, luma - luma.mean()))
    # Neighbours round alike, so a change shows more easily in one direction, and even random ones agree somewhat.
    pairs = np.append(changes[:, 1:] * changes[:, :-1], changes[..., 1:] * changes[..., :-1])
    in_patches = agreement(pairs, 0) > 0.48 and pairs.sum() > 0.15 * np.count_nonzero(changes)
    return with_picture > 0.12 or in_patches
