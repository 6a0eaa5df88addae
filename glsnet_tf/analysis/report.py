"""The verdicts as one HTML page, which needs no other file and runs no script."""

import base64
import html
import io
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glsnet_tf.analysis import illustrations, table
from glsnet_tf.analysis.verdict import Verdict, suspicion
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.files import StrPath, write_bytes
from pipelines.io.images import ImageSource, Picture
from pipelines.parallel import map_on_all_cores
from pipelines.terminal import escape

MOST_ILLUSTRATED = 200  # Bit planes add about 100 kB each.
_SMALL_SIDE = 64
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>stego detect report</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 86rem; margin: 2rem auto; padding: 0 1rem; }
h3, td, p, li { overflow-wrap: anywhere; }
h3 { margin: 0; }
section { border: 1px solid #8886; border-left: 5px solid #d22; border-radius: 4px; padding: 1rem; margin: 1rem 0; }
section, tr { break-inside: avoid; }
table { border-collapse: collapse; width: 100%; margin: .6rem 0; }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0; border-top: 1px solid #8884; }
.short { white-space: nowrap; width: 1%; }
.quiet, figcaption { opacity: .75; font-size: 13px; }
ul { margin: .2rem 0; padding-left: 1.2rem; }
figure { display: inline-block; vertical-align: top; margin: .6rem .5rem 0 0; }
figcaption { max-width: 256px; }
img { display: block; image-rendering: pixelated; outline: 1px solid #8884; }
</style></head><body>
<h1>stego detect report</h1>
"""
_LEGEND = """<p class="quiet">A <b>certain</b> finding is data that was read from the file; whether it is innocent is
for you to judge. A <b>statistical</b> one is a trace that clean images rarely have. A <b>learned</b> one is a trained
detector's opinion. A score above 0.5 flags an image, and is no probability. <b>Not flagged never means clean:</b>
short or well-hidden messages leave no trace that these tests see. Pictures are shown as stored, so some lie on their
side.</p>
"""


class Entry(NamedTuple):
    source: ImageSource
    verdict: Verdict
    heat: NDArray[np.float32] | None


def write_report(
    path: StrPath, entries: Sequence[Entry], *, model: StrPath | None, reference: StrPath | None, force: bool
) -> None:
    ranked = sorted(entries, key=lambda entry: suspicion(entry.verdict))
    flagged = [entry for entry in ranked if entry.verdict.stego]
    made = f"Made by stego {version('stego')} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC"
    made += f" with the detector {model}" * (model is not None) + f", with thresholds from {reference}" * bool(
        reference
    )
    page = [_HEAD, f"<p><b>{table.counts([entry.verdict for entry in entries])}</b> {_text(made)}.</p>\n", _LEGEND]
    if flagged:
        page.append("<h2>Flagged</h2>\n")
        page += map_on_all_cores(lambda rank: _section(flagged[rank], rank), range(len(flagged)), "Drawing")
    for label in ("unreadable", "not flagged"):
        if rows := map_on_all_cores(_row, [entry for entry in ranked if entry.verdict.label == label], "Drawing"):
            page += [f"<h2>{label.capitalize()}</h2>\n<table>\n", *rows, "</table>\n"]
    write_bytes(path, "".join([*page, "</body></html>\n"]).encode(), replace=force)


def _section(entry: Entry, rank: int) -> str:
    verdict, figures = entry.verdict, []
    if picture := _picture(entry):
        regions = [finding.region for finding in verdict.findings if finding.region]
        side = illustrations.SIDE if rank < MOST_ILLUSTRATED else _SMALL_SIDE
        figures.append(("{} × {} pixels".format(*picture.pixels.shape[1::-1]), illustrations.thumbnail(picture, side)))
        if rank < MOST_ILLUSTRATED:
            if regions or entry.heat is not None:
                keys = ["red for high scores"] * (entry.heat is not None) + ["findings outlined"] * bool(regions)
                figures.append((f"Heat map: {', '.join(keys)}", illustrations.heat_map(picture, entry.heat, regions)))
            figures += illustrations.bit_planes(picture, regions)
    rows = "".join(
        f'<tr><td class="short"><b>{finding.kind}</b></td><td class="short">{_text(finding.test)}</td>'
        f'<td>{_text(finding.text)}<div class="quiet">{_text(table.details(finding))}</div></td></tr>\n'
        for finding in verdict.findings
    )
    shown = "".join(f"<figure>{_img(image, text)}<figcaption>{text}</figcaption></figure>" for text, image in figures)
    return (
        f"<section><h3>{_name(verdict)}</h3>{_facts(verdict)}<table>{rows}</table>{_notes(verdict)}{shown}</section>\n"
    )


def _row(entry: Entry) -> str:
    verdict, picture = entry.verdict, None if entry.verdict.error else _picture(entry)
    shown = _img(illustrations.thumbnail(picture, _SMALL_SIDE), "Thumbnail") if picture else ""
    return f'<tr><td class="short">{shown}</td><td>{_name(verdict)}{_facts(verdict)}{_notes(verdict)}</td></tr>\n'


def _picture(entry: Entry) -> Picture | None:
    """The image, read again so that no pixels are kept for long. A pipe cannot be read twice."""
    try:
        can_read = isinstance(entry.source, np.ndarray) or os.path.isfile(entry.source)
        return images.load(entry.source, upright=False) if can_read else None
    except StegoError:
        return None


def _name(verdict: Verdict) -> str:
    return f"<bdi>{_text(verdict.path or 'An array')}</bdi>"


def _facts(verdict: Verdict) -> str:
    facts = [] if verdict.score is None else [f"Score {verdict.score:.3f}"]
    facts += ["unlike the training covers"] * (verdict.familiar is False)
    facts += [f"SHA-256 {verdict.sha256}"] * bool(verdict.sha256)
    return f'<div class="quiet">{" · ".join(facts)}</div>'


def _notes(verdict: Verdict) -> str:
    items = "".join(f"<li>{_text(note)}</li>" for note in (verdict.error, *verdict.unchecked) if note)
    return items and f'<ul class="quiet">{items}</ul>'


def _text(text: str) -> str:
    return html.escape(escape(text))


def _img(image: Image.Image, description: str) -> str:
    kind, file = "jpeg" if image.mode in ("RGB", "L") else "png", io.BytesIO()
    image.save(file, kind, quality=85)
    return f'<img alt="{description}" src="data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}">'
