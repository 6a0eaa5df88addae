"""The pictures that commands draw."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pipelines.io.files import StrPath, atomic_write
from pipelines.io.images import Pixels, to_pillow
from pipelines.measure.metrics import absolute_difference
from pipelines.terminal import escape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANEL_PIXELS = 512


def _figure(columns: int, rows: int, size: tuple[float, float]) -> tuple["Figure", list]:  # type: ignore[type-arg]
    from matplotlib.figure import Figure

    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _save(figure: "Figure", path: StrPath, replace: bool = True) -> None:
    with atomic_write(path, replace=replace) as file:
        figure.savefig(file, format="png", dpi=110)


def _drawable(text: str) -> str:
    """The text, with the characters that the font lacks spelled out as escapes. File names may hold any."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return "".join(
        letter if letter == "\n" or font.get_char_index(ord(letter)) else ascii(letter)[1:-1]
        for letter in escape(text, keep="\n")
    )


def curves(rows: Sequence[dict[str, float]], path: StrPath) -> None:
    """One panel for each logged scalar, against the step."""
    names = [name for name in rows[0] if name not in ("step", "seconds")]
    figure, panels = _figure(3, math.ceil(len(names) / 3), (4, 2.8))
    for panel, name in zip(panels, names, strict=False):
        panel.plot([row["step"] for row in rows], [row[name] for row in rows], marker="." if len(rows) < 20 else "")
        panel.set(title=name.replace("_", " "), xlabel="step")
        panel.grid(alpha=0.3)
    for panel in panels[len(names) :]:
        panel.remove()
    _save(figure, path)


def roc(cover_scores: ArrayLike, stego_scores: ArrayLike, threshold: float, title: str, path: StrPath) -> None:
    """Stegos caught against false alarms, over all thresholds, with the chosen one marked."""
    cuts = np.concatenate(
        [[-np.inf], np.sort(np.concatenate([np.ravel(cover_scores), np.ravel(stego_scores)])), [threshold]]
    )
    alarms, caught = (
        1 - np.searchsorted(np.sort(scores), cuts, "right") / np.size(scores) for scores in (cover_scores, stego_scores)
    )
    figure, (panel,) = _figure(1, 1, (5, 5))
    panel.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    panel.plot(alarms[:-1], caught[:-1], label="detector")
    panel.plot(alarms[-1], caught[-1], "o", label="its threshold")
    panel.set(xlabel="false alarms", ylabel="stegos caught")
    panel.set_title(_drawable(title), parse_math=False)
    panel.legend(loc="lower right")
    _save(figure, path)


def residuals(rows: Sequence[tuple[Pixels, np.ndarray, np.ndarray]], path: StrPath) -> None:
    """For each (cover, real changes, generated changes): all three, in the channel with the most changes."""
    figure, panels = _figure(3, len(rows), (3.6, 3.8))
    for index, (cover, *both) in enumerate(rows):
        changes = [change[..., np.count_nonzero(both[0], axis=(0, 1)).argmax()] for change in both]
        limit = max(int(np.abs(changes[0]).max()), 1)
        first, *others = panels[3 * index : 3 * index + 3]
        first.imshow(to_pillow(cover), cmap="gray", vmin=0, vmax=255)
        first.set_title("Cover")
        for panel, name, change in zip(others, ("Real", "Generated"), changes, strict=True):
            panel.imshow(change, cmap="bwr", vmin=-limit, vmax=limit)
            panel.set_title(f"{name}: {np.count_nonzero(change) / change.size:.1%} changed")
    for panel in panels:
        panel.set(xticks=[], yticks=[])
    _save(figure, path)


def difference(cover: Pixels, stego: Pixels, title: str, path: StrPath, *, replace: bool = True) -> None:
    """Cover, stego and their amplified difference, from (height, width, channels) arrays with any alpha last."""
    height, width = cover.shape[:2]
    factor = max(1, max(height, width) // _PANEL_PIXELS)
    change = absolute_difference(cover, stego)
    if change.shape[2] in (2, 4):  # A change in alpha is drawn as grey.
        change = np.maximum(change[..., :-1], change[..., -1:])
    if np.count_nonzero(change) > change.size / 200:
        change = change[::factor, ::factor]
    else:  # So few changes show only if each lights up a block.
        for axis, size in enumerate((height, width)):
            block = factor * (3 if min(height, width) > 128 else 1)
            change = np.maximum.reduceat(change, np.arange(0, size, block), axis=axis)
    gain = 255 // int(np.percentile(change[change > 0], 99)) if change.any() else 1
    shown = {
        "Cover": to_pillow(cover).reduce(factor),
        "Stego": to_pillow(stego).reduce(factor),
        f"Difference × {gain}": np.minimum(change.astype(np.uint16) * gain, 255).astype(np.uint8),
    }
    figure, panels = _figure(3, 1, (5, 0.8 + 5 * min(max(height / width, 0.2), 1.5)))
    for panel, (name, image) in zip(panels, shown.items(), strict=True):
        panel.imshow(image, cmap="gray", vmin=0, vmax=255)
        panel.set_title(name)
        panel.set_axis_off()
    figure.suptitle(_drawable(title), parse_math=False)
    _save(figure, path, replace)
