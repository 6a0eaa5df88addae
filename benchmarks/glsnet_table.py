"""GLSNet's Table 2: accuracy by embedder, generator and number of real pairs, beside the paper's figures.

Each cell is a run in the output folder. Give the same command again to go on; finished cells are kept, and the table
shows them all. By default it runs the whole grid with full SRNet, which needs a GPU.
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
    "tables": ("default", "tables"),
    "res": ("paper", "res"),
    "fc": ("paper", "fc"),
    "cnn": ("paper", "cnn"),
    "none": ("default", "none"),
}
EMBEDDERS = ("baluja", "suniward:0.2", "suniward:0.4")
TREATMENTS = ("original", "blurred", "noisy")
PUBLISHED = {
    "baluja": {
        "res": (77.75, 81.92, 86.33, 88.11, 89.08, 90.75, 85.58, 91.33),
        "fc": (50, 50, 50, 50.12, 50.26, 51.51, 50.21, 51.18),
        "cnn": (50.56, 51, 55.69, 63.32, 64.96, 66.26, 67.56, 68.66),
        "none": (62.83, 68.17, 71.37, 79.92, 79.68, 94.78, 95, 92.59),
    },
    "suniward-0.2": {
        "res": (59.37, 59.93, 63.38, 64.05, 69.36, 72.73, 81.5, 87.75),
        "fc": (50, 50, 50, 50, 50.11, 50.15, 51.25, 51.63),
        "cnn": (50, 50, 50, 50, 52.43, 58.29, 59.58, 58.66),
        "none": (50, 50, 52.13, 52.59, 58.01, 59.35, 67.57, 83.39),
    },
    "suniward-0.4": {
        "res": (63.17, 63.68, 66.83, 64.17, 71, 79.33, 88.5, 91),
        "fc": (50, 50, 50, 50, 51.17, 51.11, 52, 52.36),
        "cnn": (50, 50, 50, 50.05, 60.36, 65.13, 65.5, 63.33),
        "none": (56.61, 58.33, 57.83, 60.54, 68.17, 74.6, 92, 98.51),
    },
}


def treated(pixels: Pixels, treatment: str, random: np.random.Generator) -> Pixels:
    if treatment == "blurred":
        return np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), 1)).astype(np.uint8)
    if treatment == "noisy":
        return np.rint(pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    return pixels


def prepared(data: str, folder: Path, treatment: str, count: int | None) -> Path:
    if not folder.exists():
        random, files = np.random.default_rng(0), image_files(data)
        with atomic_folder(folder) as draft:
            for index in random.permutation(len(files))[:count]:
                pixels = treated(images.load(files[index]).pixels, treatment, random)
                images.save(Picture(pixels), draft / f"{index}.png", sync=False)
    return folder


def result_of(cell: Path) -> dict[str, Any] | None:
    result = run_folder.Run.open(cell, "glsnet").config.get("result", {}) if (cell / run_folder.CONFIG).exists() else {}
    return result if "tested_on" in result else None


def real_pairs(embedder: str, covers: Path, folder: Path, count: int | None) -> Path:
    """Made once, so that every cell has the same. An embedder that is a folder is a Baluja-Net run."""
    if not folder.exists():
        spec, model = ("baluja", embedder) if Path(embedder).is_dir() else (embedder, None)
        glsnet_tf.make_pairs(covers, spec, folder, count=count, seed=0, model=model)
    return folder


def print_table(output: Path) -> None:
    """Accuracy in percent and AUC, as means over the seeds, and the paper's accuracy where it has one."""
    found: dict[tuple[str, ...], dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted((output / "cells").iterdir()):
        if result := result_of(cell):
            treatment, embedder, generator, count, _ = cell.name.split("_")
            found[treatment, embedder, generator][int(count)].append(result)
    rows = []
    for (treatment, embedder, generator), cells in found.items():
        published = PUBLISHED.get(embedder, {}).get(generator, ()) if treatment == TREATMENTS[0] else ()
        for pairs, results in sorted(cells.items()):
            accuracy, auc = (statistics.fmean(result[name] for result in results) for name in ("accuracy", "auc"))
            theirs = dict(zip(PAIRS, published, strict=False)).get(pairs, "")
            rows.append([treatment, embedder, generator, pairs, f"{100 * accuracy:.1f}", f"{auc:.3f}", theirs])
    table(["Covers", "Embedder", "Generator", "Pairs", "Accuracy", "AUC", "The paper"], rows)


@click.command(help=__doc__)
@click.option("--covers", required=True, metavar="DATA")
@click.option("--test", required=True, metavar="DATA")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.option("--embedder", "embedders", multiple=True, default=EMBEDDERS, help="Or a Baluja-Net run.")
@click.option("--generator", "generators", multiple=True, type=click.Choice(GENERATORS), default=tuple(GENERATORS))
@click.option("--pairs", "counts", multiple=True, type=click.IntRange(1, PAIRS[-1]), default=PAIRS)
@click.option("--treatment", "treatments", multiple=True, type=click.Choice(TREATMENTS), default=TREATMENTS[:1])
@click.option("--seed", "seeds", multiple=True, type=int, default=(0,))
@click.option("--detector", type=click.Choice(["srnet", "srnet-lite"]), default="srnet")
@click.option("--steps", type=int, required=True, help="The detector's, in each cell.")
@click.option("--count", type=int, help="Use this many of the covers.")
def main(output: Path, **settings: Any) -> None:
    axes = [settings.pop(name) for name in ("treatments", "embedders", "generators", "counts", "seeds")]
    (output / "cells").mkdir(parents=True, exist_ok=True)
    budget = output / "budget.json"
    if budget.exists() and json.loads(budget.read_text()) != settings:
        raise click.UsageError(f"The cells in {output} have other data or another budget: see {budget}.")
    budget.write_text(json.dumps(settings))

    for treatment, embedder, generator, pairs, seed in itertools.product(*axes):
        name = f"{treatment}_{Path(embedder).name.replace(':', '-').replace('_', '-')}"
        cell = output / "cells" / f"{name}_{generator}_{pairs}_{seed}"
        if result_of(cell):
            continue
        covers = prepared(settings["covers"], output / f"covers-{treatment}", treatment, settings["count"])
        unseen = prepared(settings["test"], output / f"unseen-{treatment}", treatment, None)
        glsnet_tf.train(
            cell,
            pairs=pairs,
            source=real_pairs(embedder, covers, output / f"real-{name}", min(PAIRS[-1], len(image_files(covers)))),
            covers=covers,
            test=real_pairs(embedder, unseen, output / f"test-{name}", None),
            preset=GENERATORS[generator][0],
            generator=GENERATORS[generator][1],
            detector=settings["detector"],
            options=TrainingOptions(settings["steps"], seed=seed, resume=(cell / run_folder.CONFIG).exists()),
        )
    print_table(output)


if __name__ == "__main__":
    main()
