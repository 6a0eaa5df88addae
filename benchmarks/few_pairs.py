"""Detectors from five pairs of each tool, beside the same detector with a real stego for every cover.

Each row is a run in the output folder. Finished ones are kept, so the command can be repeated, also several at once.
A tool is an embedder, `steghide` or `stegano`, which must be installed, or a pairs folder with `train` and `test`.
"""

import contextlib
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

import glsnet_tf
from benchmarks import steghide
from benchmarks.glsnet_table import result_of
from benchmarks.tools import table
from glsnet_tf.imitation import bank
from glsnet_tf.imitation.bank import PIXEL_COSTS
from pipelines.data.datasets import all_image_files
from pipelines.io import images, jpeg
from pipelines.train.options import TrainingOptions

# "real" trains on a real stego for every cover. "unbanked" takes the tool's own map out of the generator's bank, and
# "tables" also leaves out the generator's network.
WAYS = ("five", "real", "unbanked", "tables")
_PAIRS = 5


def steghide_pair(cover: Path, pair: list[Path], random: np.random.Generator) -> None:
    """200 random bytes, in the cover as a JPEG of quality 75."""
    clean, hidden = (path.with_suffix(".jpg") for path in pair)
    jpeg.save(jpeg.compress(images.load(cover).pixels, 75), clean)
    if not steghide.embed(clean, hidden, 200, random):
        clean.unlink()


def stegano_pair(cover: Path, pair: list[Path], random: np.random.Generator) -> None:
    """1,000 characters of text."""
    from stegano import lsb

    clean = images.to_pillow(images.load(cover).pixels)
    clean.save(pair[0].with_suffix(".png"), compress_level=1)
    hidden = lsb.hide(clean, random.bytes(500).hex(), auto_convert_rgb=True)
    hidden.save(pair[1].with_suffix(".png"), compress_level=1)


PROGRAMS = {"steghide": steghide_pair, "stegano": stegano_pair}


def program_pairs(name: str, covers: list[Path], test: list[Path], folder: Path) -> Path:
    random = np.random.default_rng(0)
    known = [covers[index] for index in random.permutation(len(covers))[:_PAIRS]]
    for part, files in (("train", known), ("test", test)):
        for kind in ("cover", "stego"):
            (folder / part / kind).mkdir(parents=True)
        for index, file in enumerate(files):
            PROGRAMS[name](file, [folder / part / kind / str(index) for kind in ("cover", "stego")], random)
    return folder


def train(cell: Path, tool: str, way: str, covers: tuple[str, ...], test: str, options: TrainingOptions) -> None:
    choices: dict[str, Any] = {"covers": covers, "pairs": _PAIRS, "generator": "tables" if way == "tables" else None}
    if way == "real":
        choices |= {"pairs": len(all_image_files(covers)), "generator": "none"}
    others = {name: costs for name, costs in PIXEL_COSTS.items() if name.lower().replace("-", "") not in tool}
    unbanked = mock.patch.object(bank, "PIXEL_COSTS", others) if way in WAYS[2:] else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as scratch, unbanked:
        if tool in PROGRAMS:
            choices["source"] = program_pairs(tool, all_image_files(covers), all_image_files([test]), Path(scratch))
        else:
            choices |= {"source": tool} if Path(tool).is_dir() else {"embedder": tool, "test": test}
        glsnet_tf.train(cell, options=options, **choices)


@click.command(help=__doc__)
@click.option("--covers", multiple=True, required=True, metavar="DATA")
@click.option("--test", required=True, metavar="DATA")
@click.option("--way", "ways", multiple=True, type=click.Choice(WAYS), default=WAYS[:1])
@click.option("--steps", type=int, help="For each row. Without it, the default budget.")
@click.option("--seed", default=0)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
@click.argument("tools", nargs=-1, required=True)
def main(
    covers: tuple[str, ...],
    test: str,
    ways: tuple[str, ...],
    steps: int | None,
    seed: int,
    output: Path,
    tools: tuple[str, ...],
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    rows = []
    for tool in tools:
        for way in ways:
            cell = output / f"{Path(tool).name.replace(':', '-')}_{way}_{steps or 'default'}_{seed}"
            if not result_of(cell):
                train(cell, tool, way, covers, test, TrainingOptions(steps, seed=seed, force=True))
            result = result_of(cell) or {}
            parts = (f"{result['alone'][part]['accuracy']:.1%}" for part in ("network", "features"))
            rows.append([tool, way, f"{result['accuracy']:.1%}", f"{result['auc']:.3f}", *parts, result["test_pairs"]])
    table(["Tool", "Way", "Accuracy", "AUC", "Network alone", "Features alone", "Test pairs"], rows)


if __name__ == "__main__":
    main()
