"""Where the marked photo's edges lie, when a screenshot has put a border around it or a crop has cut some off.

The lattice cannot be searched in four unknown edges at once. So the writer adds a *guide*: a far fainter pattern of
keyed noise, which a correlation finds at every shift in one go.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.grid import Window
from ganash_tf.carriers.robust.layout import GUIDE_BAND, GUIDE_SIDE
from ganash_tf.carriers.robust.view import View, marking_odds, resized
from pipelines.arrays import Floats
from pipelines.io.images import Pixels

_BORDER_TOLERANCE = 6  # Levels by which compression may move a border's flat colour.
_RINGING = 10  # Pixels by which compression may smear a photo into its border.
_GUIDE_SCORE = 13  # What the writer aims for, in standard deviations of the cover's own correlation with the guide.
_GUIDE_AMPLITUDE = 0.7  # In levels. Rounding would erase much less.
_MOST_GUIDE_AREA = 0.3
_LEAST_GUIDE_ACTIVITY = 0.85
_CODEC_NOISE = 2.0  # About the variance that compression adds at the guide's scale.
_LEAST_KEPT = 0.78  # Of the width and of the height, by a crop that keeps their ratio.
_LEAST_KEPT_UNEVENLY = 0.87
_PADDED_ROWS = 288  # Enough for the guide at the tallest that is tried.
_TRIED_PEAKS = 2
_WORTH_POLISHING = 4.0


def without_border(view: View) -> View | None:
    """The largest thing that a border of one colour surrounds, as in a screenshot. None if there is no border."""
    luma = view.luma
    sides = luma[0], luma[-1], luma[:, 0], luma[:, -1]
    level = int(np.bincount(np.concatenate(sides)).argmax())
    low, high = np.array([level - _BORDER_TOLERANCE]), np.array([level + _BORDER_TOLERANCE])
    if not any(np.mean(np.abs(side.astype(int) - level) <= 2) > 0.8 for side in sides):
        return None
    # Opening removes text and thin lines, which might join the photo to something else.
    content = cv2.morphologyEx(255 - cv2.inRange(luma, low, high), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    boxes = cv2.connectedComponentsWithStats(content)[2][1:]
    if not len(boxes):
        return None
    left, top, width, height, _ = boxes[boxes[:, cv2.CC_STAT_AREA].argmax()]
    if min(width, height) < grids.BLOCK * grids.SIDES[0]:
        return None
    rows, columns = luma[:, left : left + width], luma[top : top + height].T
    inside = luma[slice(*_edges(rows, top, top + height)), slice(*_edges(columns, left, left + width))]
    return View(inside) if inside.size < luma.size else None


def guide_change(view: View, guide: Floats) -> Floats:
    """The change that adds the guide: in as few of the places where it stands out best as will let it be found."""
    detail, weights = _weighed(view)
    # A correlation's score is Σ amplitude · weight, over the deviation of Σ detail · weight · guide.
    wanted = _GUIDE_SCORE * np.linalg.norm(weights * np.sqrt(detail**2 + _CODEC_NOISE))
    usable = weights * (resized(view.activity, detail.shape) > _LEAST_GUIDE_ACTIVITY)
    # Places far from other good ones are favoured, as a guide in one corner says little of the far edges.
    merit = usable / np.sqrt(cv2.blur(usable, (41, 41)).clip(1e-6))
    best = np.argsort(-merit.ravel())[: int(_MOST_GUIDE_AREA * merit.size)]
    count = min(int(np.searchsorted(_GUIDE_AMPLITUDE * usable.flat[best].cumsum(), wanted)), len(best) - 1)
    places = resized((merit > merit.flat[best[count]]).astype(np.float32), view.map_size, cv2.INTER_LINEAR)
    down, across = (grids.modes(pixels, GUIDE_SIDE) for pixels in view.map_size)
    return _GUIDE_AMPLITUDE * places * (down @ guide @ across.T)


def crops(view: View, guide: Floats) -> Iterator[Window]:
    """The likeliest windows of a photo that was cropped, but not turned."""
    if view.luma.size < GUIDE_SIDE**2:
        return
    weighed = np.multiply(*_weighed(view))
    tried: list[Floats] = []
    for _, window in sorted(_peaks(weighed, guide), reverse=True):
        if all(np.abs(window - other).max() > 3 / GUIDE_SIDE for other in tried):
            tried.append(np.array(window))
            if _score(weighed, guide, tried[-1]) >= _WORTH_POLISHING:
                yield _polished(weighed, guide, window)
        if len(tried) == _TRIED_PEAKS:
            return


def _peaks(weighed: Floats, guide: Floats) -> Iterator[tuple[float, Window]]:
    """The best shift for each size that the photo may have had, and its correlation with the guide.

    The guide is stretched to each height, and the image is squeezed to each width, so that each is transformed once.
    """
    side, size, whole = GUIDE_SIDE, (_PADDED_ROWS, GUIDE_SIDE), grids.modes(GUIDE_SIDE, GUIDE_SIDE)
    rows, columns = guide @ whole.T, weighed @ whole
    heights, widths = range(side, round(side / _LEAST_KEPT), 2), range(side, round(side * _LEAST_KEPT), -2)
    stretched = [np.fft.rfft2(grids.modes(height, side) @ rows, size) for height in heights]
    # Only small shifts keep the image inside the photo. A partial inverse transform gives those, in half pixels.
    down, across = (
        np.exp(1j * np.pi * np.outer(np.arange(side // 2 + 20), frequencies)).astype(np.complex64)
        for frequencies in (np.fft.fftfreq(size[0]), np.fft.rfftfreq(size[1]))
    )
    for width in widths:
        squeezed = np.fft.rfft2(columns[:, :width] @ grids.modes(width, width).T * width**0.5, size).conj() / width
        for height, tall in zip(heights, stretched, strict=True):
            kept = side / height, width / side
            if min(kept) >= _LEAST_KEPT_UNEVENLY or abs(kept[0] - kept[1]) < 0.008:
                shifts = down[: 2 * (height - side) + 2], across[: 2 * (side - width) + 2]
                correlation = np.linalg.multi_dot([shifts[0], tall * squeezed, shifts[1].T]).real
                top, left = np.array(divmod(int(correlation.argmax()), correlation.shape[1])) / 2
                window = Window(-top / side, (height - top) / side, -left / width, (side - left) / width)
                yield float(correlation.max()), window


def _polished(weighed: Floats, guide: Floats, window: Window) -> Window:
    """With each edge in turn moved to the top of a parabola through three correlations."""
    edges = np.array(window)
    for nudge in np.tile(0.5 / GUIDE_SIDE * np.eye(4), (3, 1)):
        before, here, after = (_score(weighed, guide, edges + by * nudge) for by in (-1, 0, 1))
        edges += nudge * np.clip((after - before) / 2 / max(2 * here - before - after, 1e-9), -1, 1)
    return Window(*edges.tolist())


def _score(weighed: Floats, guide: Floats, edges: Floats) -> float:
    """The correlation with the guide between these four edges, in standard deviations."""
    places = ((grids.centres(GUIDE_SIDE) - start) / (end - start) for start, end in edges.reshape(2, 2).tolist())
    down, across = (grids.cosines(axis, GUIDE_SIDE) for axis in places)
    return float(np.vdot(down @ guide, weighed @ across) / (np.linalg.norm(weighed) + 1e-9))


def _weighed(view: View) -> tuple[Floats, Floats]:
    """The image's detail in the guide's band, and each place's weight: small if it is very busy or very calm."""
    spectrum = view.spectrum[:GUIDE_SIDE, :GUIDE_SIDE]
    down, across = (grids.modes(GUIDE_SIDE, count) for count in spectrum.shape)
    band = GUIDE_BAND[: spectrum.shape[0], : spectrum.shape[1]]
    # Frequencies count less where the cover is strong. The gain averages one, so the guide keeps its amplitude.
    gain = band / np.sqrt(cv2.blur(spectrum**2, (15, 15)) + _CODEC_NOISE / GUIDE_SIDE**2)
    detail = down @ (spectrum * gain * np.float32(band.sum() / (gain.sum() + 1e-9))) @ across.T
    variance = cv2.GaussianBlur(detail**2, (7, 7), 1.3)
    return detail, marking_odds(resized(view.activity, detail.shape)) / (variance + 2 * _CODEC_NOISE)


def _edges(lines: Pixels, start: int, end: int) -> tuple[int, int]:
    """The sharpest changes from one line to the next near a rough start and end, unless those are the image's own."""

    def sharpest(rough: int) -> int:
        if rough in (0, len(lines)):
            return rough
        first = max(rough - _RINGING, 0)
        changes = np.abs(np.diff(lines[first : rough + _RINGING].astype(np.float32), axis=0))
        return first + 1 + int(changes.mean(axis=1).argmax())

    return sharpest(start), sharpest(end)
