"""The input pipeline: images per second, the share of training spent waiting, and memory against the file count."""

import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.tools import STEGO, command_cost, table
from pipelines.data.batches import Cropper
from pipelines.data.datasets import all_image_files
from pipelines.io.images import Pixels
from pipelines.train import backend
from pipelines.train.options import TrainingOptions


class CountingCropper(Cropper):
    decoded = 0

    def crops(self, index: int, seed: int) -> Pixels:
        self.decoded += 1
        return super().crops(index, seed)


def images_per_second(files: list[Path], coworkers: int) -> float:
    cropper = CountingCropper(files, 48, 3)
    batches = backend.current().batches(cropper, 64, 0, TrainingOptions(coworkers=coworkers))
    next(batches)
    started, before = time.perf_counter(), cropper.decoded
    while time.perf_counter() - started < 4:
        next(batches)
    return (cropper.decoded - before) / (time.perf_counter() - started)


def waiting_share(run: Path) -> float:
    """After the first fifth of the run, which holds compiling and filling the shuffle buffer."""
    with open(run / "log.csv") as file:
        rows = list(csv.DictReader(file))
    steps, seconds, waits = (
        np.array([float(row[name]) for row in rows[len(rows) // 5 :]]) for name in ("step", "seconds", "input_wait_ms")
    )
    return float((waits[1:] * np.diff(steps)).sum() / 1000 / (seconds[-1] - seconds[0]))


def training_rows(files: list[Path], folder: Path) -> Iterator[list[object]]:
    for command, copies in (("train-ganash", 1), ("train-baluja", 1), ("train-baluja", 10)):
        data, run = folder / f"{command}-{copies}", folder / "runs" / f"{command}-{copies}"
        data.mkdir()
        for index, file in enumerate(files * copies):
            (data / f"{index}{file.suffix}").symlink_to(file.resolve())
        cost = command_cost(STEGO, command, "--data", data, "-o", run, "--steps", 600, repeats=1)
        yield [command, len(files) * copies, f"{waiting_share(run):.1%}", f"{cost.megabytes:.0f} MB"]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
def main(data: tuple[str, ...]) -> None:
    files = all_image_files(data)
    with tempfile.TemporaryDirectory() as folder:
        table(["Command", "Files", "Waiting for input", "Peak memory"], training_rows(files, Path(folder)))
    backend.start()
    table(["Coworkers", "Images per second"], ([count, f"{images_per_second(files, count):.0f}"] for count in (1, 2)))


if __name__ == "__main__":
    main()
