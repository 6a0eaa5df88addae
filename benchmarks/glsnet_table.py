"""GLSNet's Table 2: accuracy by embedder, generator and number of real pairs, and a plot beside the paper's figures.

Each cell is a run in the output folder. Give the same command again to go on; finished cells are kept, and the table
shows them all. Without options it runs the whole grid, with full SRNet on a GPU.
"""

import itertools
import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from matplotlib.figure import Figure

import glsnet_tf
from benchmarks.tools import table
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.folders import atomic_folder
from pipelines.io.images import Picture, Pixels
from pipelines.runs import run_folder
from pipelines.train.options import TrainingOptions

PAIRS = (1, 2, 5, 10, 20, 50, 100, 300)
# The paper's three generators regress the stego, as it describes.
GENERATORS = {
    "ours": ("default", "res"),
    "res": ("paper", "res"),
    "fc": ("paper", "fc"),
    "cnn": ("paper", "cnn"),
    "none": ("default", "none"),
}
TREATMENTS = ("plain", "blurred", "noisy")
PUBLISHED = {
    "baluja": {
        "res": (77.75, 81.92, 86.33, 88.11, 89.08, 90.75, 85.58, 91.33),
        "fc": (50, 50, 50, 50.12, 50.26, 51.51, 50.21, 51.18),
        "cnn": (50.56, 51, 55.69, 63.32, 64.96, 66.26, 67.56, 68.66),
        "none": (62.83, 68.17, 71.37, 79.92, 79.68, 94.78, 95, 92.59),
    },
    "suniward:0.2": {
        "res": (59.37, 59.93, 63.38, 64.05, 69.36, 72.73, 81.5, 87.75),
        "fc": (50, 50, 50, 50, 50.11, 50.15, 51.25, 51.63),
        "cnn": (50, 50, 50, 50, 52.43, 58.29, 59.58, 58.66),
        "none": (50, 50, 52.13, 52.59, 58.01, 59.35, 67.57, 83.39),
    },
    "suniward:0.4": {
        "res": (63.17, 63.68, 66.83, 64.17, 71, 79.33, 88.5, 91),
        "fc": (50, 50, 50, 50, 51.17, 51.11, 52, 52.36),
        "cnn": (50, 50, 50, 50.05, 60.36, 65.13, 65.5, 63.33),
        "none": (56.61, 58.33, 57.83, 60.54, 68.17, 74.6, 92, 98.51),
    },
}

Accuracies = dict[tuple[str, str, str], dict[int, float]]  # By covers, embedder and generator, then by pairs.


def treated(pixels: Pixels, treatment: str, side: int | None, random: np.random.Generator) -> Pixels:
    if side:
        top, left = (max(size - side, 0) // 2 for size in pixels.shape[:2])
        pixels = pixels[top : top + side, left : left + side]
    if treatment == "blurred":
        return np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), 1)).astype(np.uint8)
    if treatment == "noisy":
        return np.rint(pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    return pixels


def prepared(data: str, folder: Path, treatment: str, side: int | None, count: int | None) -> Path:
    if not folder.exists():
        random, files = np.random.default_rng(0), image_files(data)
        with atomic_folder(folder) as draft:
            for index in random.permutation(len(files))[:count]:
                pixels = treated(images.load(files[index]).pixels, treatment, side, random)
                images.save(Picture(pixels), draft / f"{index}.png", sync=False)
    return folder


def result_of(cell: Path) -> dict[str, Any] | None:
    result = run_folder.Run.open(cell, "glsnet").config.get("result", {}) if (cell / run_folder.CONFIG).exists() else {}
    return result if "tested_on" in result else None


def collect(output: Path) -> Accuracies:
    """Means over the seeds."""
    found: dict[Any, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(output.glob("*_*_*_*_*")):
        if result := result_of(cell):
            treatment, embedder, generator, pairs, _ = cell.name.split("_")
            found[treatment, embedder.replace("-", ":"), generator][int(pairs)].append(100 * result["accuracy"])
    return {row: {pairs: statistics.fmean(cells[pairs]) for pairs in sorted(cells)} for row, cells in found.items()}


def plot(accuracies: Accuracies, path: Path) -> None:
    embedders = sorted({embedder for _, embedder, _ in accuracies})
    figure = Figure(figsize=(5.5 * len(embedders), 4.2), layout="constrained")
    for panel, embedder in zip(figure.subplots(1, len(embedders), squeeze=False)[0], embedders, strict=True):
        for index, generator in enumerate(GENERATORS):
            if cells := accuracies.get(("plain", embedder, generator)):
                panel.plot(list(cells), list(cells.values()), "o-", color=f"C{index}", label=generator)
            if published := PUBLISHED.get(embedder, {}).get(generator):
                panel.plot(PAIRS, published, ":", color=f"C{index}")
        panel.set(title=f"{embedder} (dotted: the paper)", xscale="log", xlabel="real pairs", ylabel="accuracy, %")
        panel.set_xticks(PAIRS, map(str, PAIRS))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)


@click.command(help=__doc__)
@click.option("--covers", required=True, metavar="DATA")
@click.option("--test", required=True, metavar="DATA")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.option("--embedder", "embedders", multiple=True, default=tuple(PUBLISHED))
@click.option("--generator", "generators", multiple=True, type=click.Choice(GENERATORS), default=tuple(GENERATORS))
@click.option("--pairs", "counts", multiple=True, type=int, default=PAIRS)
@click.option("--treatment", "treatments", multiple=True, type=click.Choice(TREATMENTS), default=TREATMENTS[:1])
@click.option("--seed", "seeds", multiple=True, type=int, default=(0,))
@click.option("--detector", type=click.Choice(["srnet", "srnet-lite"]))
@click.option("--minutes", type=float, help="For each cell.")
@click.option("--steps", type=int, help="For each cell.")
@click.option("--side", type=int, help="Use the central square of each image.")
@click.option("--count", type=int, help="Use this many of the covers.")
def main(output: Path, **settings: Any) -> None:
    axes = [settings.pop(name) for name in ("treatments", "embedders", "generators", "counts", "seeds")]
    output.mkdir(parents=True, exist_ok=True)
    budget = output / "budget.json"
    if budget.exists() and json.loads(budget.read_text()) != settings:
        raise click.UsageError(f"The cells in {output} have other data or another budget: see {budget}.")
    budget.write_text(json.dumps(settings))

    for treatment, embedder, generator, pairs, seed in itertools.product(*axes):
        cell = output / f"{treatment}_{embedder.replace(':', '-')}_{generator}_{pairs}_{seed}"
        if result_of(cell):
            continue
        covers, test = (
            prepared(settings[name], output / f"{name}-{treatment}", treatment, settings["side"], count)
            for name, count in (("covers", settings["count"]), ("test", None))
        )
        glsnet_tf.train(
            cell,
            pairs=pairs,
            embedder=embedder,
            covers=covers,
            test=test,
            preset=GENERATORS[generator][0],
            generator=GENERATORS[generator][1],
            detector=settings["detector"],
            options=TrainingOptions(
                settings["steps"], settings["minutes"], seed, resume=(cell / run_folder.CONFIG).exists()
            ),
        )

    accuracies = collect(output)
    columns = sorted({*PAIRS, *itertools.chain(*accuracies.values())})
    table(
        ["Covers", "Embedder", "Generator", *map(str, columns)],
        ([*row, *(f"{cells[n]:.1f}" if n in cells else "" for n in columns)] for row, cells in accuracies.items()),
    )
    plot(accuracies, output / "table.png")


if __name__ == "__main__":
    main()
