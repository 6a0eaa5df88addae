"""Train one of the shipped detectors, and print how it does on each source when that source is left out.

Each FOLD is a comma-separated list of folders, one for each source. Sources that share scenes belong in one fold.
One network is trained without each fold, and the detector is their mean.
"""

import itertools
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

import click
import numpy as np

from benchmarks.shipped_detectors import held_out
from benchmarks.shipped_detectors.fitting import EXPERTS, fit
from benchmarks.shipped_detectors.samples import CLEAN, HIDINGS, Label, Sample, grainy_samples, samples
from glsnet_tf.analysis.learned import shipped
from glsnet_tf.analysis.learned.classifier import Classifier
from glsnet_tf.analysis.learned.subjects import SUBJECTS, Description, describe

_TILES_OF_A_WHOLE = 6


def described(name: str, folder: Path, cache: Path) -> list[tuple[Label, Description]]:
    own = _cached(cache / f"{name}-{folder.name}.own", samples(name, folder, own=True))
    others = itertools.chain(samples(name, folder), grainy_samples(name, folder))
    return own + _cached(cache / f"{name}-{folder.name}.features", others)


def _cached(file: Path, made: Iterable[Sample]) -> list[tuple[Label, Description]]:
    if not file.exists():
        found = [(label, describe(tiles, table)) for label, tiles, table in made]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(found))
    return pickle.loads(file.read_bytes())


def trained(name: str, classes: Sequence[str], rows: Sequence[tuple[Label, Description]]) -> Classifier:
    features, labels, random = [], [], np.random.default_rng(0)
    for label, description in rows:
        kind, share = HIDINGS[name].get(label.hiding, (CLEAN, 1))
        if share:
            tiles = random.permutation(description.features[description.weights > 0])[:_TILES_OF_A_WHOLE]
            features.append(tiles)
            labels += [[CLEAN, *classes].index(kind)] * len(tiles)
    return fit(np.concatenate(features), np.array(labels), 1 + len(classes), EXPERTS[name])


@click.command(help=__doc__)
@click.option("--cache", type=click.Path(path_type=Path), required=True, help="Keeps the features between runs.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=shipped.FOLDER)
@click.argument("name", type=click.Choice(list(SUBJECTS)))
@click.argument("folds", metavar="FOLD...", nargs=-1, required=True)
def main(cache: Path, output: Path, name: str, folds: tuple[str, ...]) -> None:
    classes = list(dict.fromkeys(kind for kind, _ in HIDINGS[name].values()))
    rows = [[row for folder in fold.split(",") for row in described(name, Path(folder), cache)] for fold in folds]
    networks = [trained(name, classes, others) for others in held_out.without_each(rows)]
    readings = [
        [(label, network.read(description)) for label, description in fold]
        for network, fold in zip(networks, rows, strict=True)
    ]
    together = Classifier(*map(np.concatenate, zip(*map(astuple, networks), strict=True)))
    thresholds = held_out.thresholds(name, [row for fold in readings for row in fold])
    output.mkdir(parents=True, exist_ok=True)
    shipped.Shipped(together, classes, thresholds).save(output / f"{name}.npz")
    print(thresholds, end="\n\n")
    held_out.print_tables(name, readings)


if __name__ == "__main__":
    main()
