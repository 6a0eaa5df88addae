"""`compare`: how far stegos differ from their covers, for two images or two folders."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from pipelines.data.pairs import load_pair, match_files
from pipelines.errors import StegoError, check_paths
from pipelines.io.files import StrPath, check_output
from pipelines.io.images import ImageSource, Pixels
from pipelines.measure import metrics, plots
from pipelines.measure.metrics import Difference
from pipelines.parallel import map_on_all_cores


@dataclass(frozen=True)
class Comparison:
    cover: str
    stego: str
    difference: Difference


def compare(
    cover: ImageSource, stego: ImageSource, *, plot: StrPath | None = None, force: bool = False
) -> list[Comparison]:
    """One result for each pair. `plot` is a PNG to draw; for folders it shows the pair with the lowest PSNR."""
    check_paths(plot=plot)
    pairs = _pairs(cover, stego)
    if plot is not None:
        if Path(plot).suffix.lower() != ".png":
            raise StegoError(f"{plot} must end in .png.")
        check_output(plot, force=force, inputs=[image for pair in pairs for image in pair])
    results = map_on_all_cores(_compare, pairs, "Comparing", may_fork=True)
    if plot is not None:
        worst, pair = min(zip(results, pairs, strict=True), key=lambda item: item[0].difference.psnr)
        found = worst.difference
        title = f"{Path(worst.stego).name}: PSNR {found.psnr:.1f} dB, {found.changed:.2%} of samples changed"
        plots.difference(*_samples(pair)[2:], title, plot, replace=force)
    return results


def mean_difference(results: list[Comparison]) -> Difference:
    """Each measure's mean over the pairs for which it is defined."""
    columns = np.array([astuple(result.difference) for result in results]).T
    defined = [column[~np.isnan(column)] for column in columns]
    return Difference(*(float(column.mean()) if column.size else np.nan for column in defined))


def _pairs(cover: ImageSource, stego: ImageSource) -> list[tuple[ImageSource, ImageSource]]:
    folders = [image for image in (cover, stego) if isinstance(image, str | os.PathLike) and Path(image).is_dir()]
    if len(folders) == 1:
        raise StegoError(f"Only {folders[0]} is a folder. Give two images or two folders.")
    return [*match_files(*folders)] if folders else [(cover, stego)]


def _samples(pair: tuple[ImageSource, ImageSource]) -> tuple[str, str, Pixels, Pixels]:
    """Both names, and the samples to compare. Alpha is among them only if it differs."""
    cover, stego = load_pair(*pair)
    first, second = cover.pixels, stego.pixels
    if cover.alpha is not None or stego.alpha is not None:
        opaque = np.full(first.shape[:2], 255, np.uint8)
        before, after = (opaque if picture.alpha is None else picture.alpha for picture in (cover, stego))
        if not np.array_equal(before, after):
            first, second = np.dstack([first, before]), np.dstack([second, after])
    return cover.name, stego.name, first, second


def _compare(pair: tuple[ImageSource, ImageSource]) -> Comparison:
    cover_name, stego_name, cover, stego = _samples(pair)
    return Comparison(cover_name, stego_name, metrics.difference(cover, stego))
