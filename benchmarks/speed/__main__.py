"""The tables of docs/speed.md: time and memory of every command and function, beside stegano and steghide.

The peers are timed if they are on the PATH. Progress goes to standard error.
"""

import compileall
import os
import shlex
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

import ganash_tf
import glsnet_tf
import pipelines
from benchmarks.speed import jobs
from benchmarks.speed.jobs import IMAGE_ROWS, Jobs
from benchmarks.tools import STEGO, Cost, command_cost, milliseconds, mosaic, table
from pipelines.data.datasets import all_image_files, image_files
from pipelines.io import images
from pipelines.io.images import Pixels

T = TypeVar("T")

SIZES = {"360×360": (360, 360), "2 MP": (1200, 1600), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}
LENGTHS = {"100 B": 100, "100 kB": 100_000, "250 kB": 250_000, "1 MB": 1_000_000}
TABLES = ("sizes", "small", "lengths", "folders", "largest")
_LARGEST = (12500, 20000)
_REPEATS, _LONGEST_REPEATED = 3, 1.3  # In runs, and in seconds.


def repeated(run: Callable[[], T], seconds: Callable[[T], float]) -> list[T]:
    """One run's result if it was slow, and otherwise several."""
    first = run()
    return [first, *(run() for _ in range(1, _REPEATS) if seconds(first) < _LONGEST_REPEATED)]


def command_cell(command: str) -> str:
    runs = repeated(partial(command_cost, *shlex.split(command), repeats=1), lambda cost: cost.seconds)
    return str(Cost(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs)))


def function_cell(function: Callable[[], object]) -> str:
    runs = repeated(partial(milliseconds, function, 1, warm_up=False), lambda time: time / 1000)
    return f"{statistics.median(runs):,.0f} ms"


def show(columns: Mapping[str, Jobs], *, python: bool = False) -> None:
    """A table for the commands and, with `python`, one for the functions. Every column must have the same jobs."""
    commands: dict[str, list[str]] = {}
    functions: dict[str, list[str]] = {}
    for column, its_jobs in columns.items():
        for name, command, function in its_jobs:
            commands.setdefault(name, []).append(command_cell(command))
            click.echo(f"{column}, {name}: {commands[name][-1]}", err=True)
            if function and python:
                functions.setdefault(name, []).append(function_cell(function))
    for heading, rows in (("Command", commands), ("Function", functions)):
        if rows:
            table([heading, *columns], ([name, *cells] for name, cells in rows.items()))


def array_rows(cover: Pixels) -> Iterator[list[object]]:
    for name, size in (("100 B", 100), ("1 kB", 1000), ("Full", ganash_tf.capacity(cover))):
        encode = partial(ganash_tf.encode, cover, os.urandom(size))
        yield [name, *(f"{milliseconds(call):.1f} ms" for call in (encode, partial(ganash_tf.decode, encode())))]


def warm_up() -> None:
    """Fill the caches of bytecode, as pip does, and of machine code, as a first use does."""
    for package in (ganash_tf, glsnet_tf, pipelines):
        compileall.compile_dir(package.__path__[0], quiet=1)
    for command in ("encode --image cover.jpg --text x --force", "detect cover.jpg cover.png"):
        command_cost(STEGO, *command.split(), repeats=1)


@click.command(help=__doc__)
@click.option("--colour", multiple=True, required=True, metavar="DATA", help="Photos for the mosaics.")
@click.option("--grey", metavar="DATA", help="Small covers for the folders.")
@click.option("--photo", type=click.Path(path_type=Path, resolve_path=True), help="A camera's JPEG, to use as 12 MP.")
@click.option("--table", "tables", multiple=True, type=click.Choice(TABLES), default=TABLES[:-1], show_default=True)
@click.option("--rows", multiple=True, type=click.Choice(IMAGE_ROWS), default=tuple(IMAGE_ROWS), help="Of `sizes`.")
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=tuple(SIZES), help="Of `sizes`.")
@click.option("--python/--no-python", default=True, help="Time the functions too.")
def main(
    colour: tuple[str, ...],
    grey: str | None,
    photo: Path | None,
    tables: tuple[str, ...],
    rows: tuple[str, ...],
    sizes: tuple[str, ...],
    python: bool,
) -> None:
    photos = [file.resolve() for file in all_image_files(colour)]
    covers = [file.resolve() for file in image_files(grey)] if grey else []

    def cover_of(size: tuple[int, int]) -> Pixels:
        own = photo if size == SIZES["12 MP"] else None
        jobs.write_covers(cover := images.load(own).pixels if own else mosaic(photos, *size), own)
        return cover

    def jobs_at(size: tuple[int, int], kinds: Iterable[Callable[[Pixels], Jobs]]) -> Jobs:
        cover = cover_of(size)
        for kind in kinds:
            yield from kind(cover)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        cover_of(SIZES["2 MP"])
        warm_up()
        if "sizes" in tables:
            show({name: jobs_at(SIZES[name], map(IMAGE_ROWS.__getitem__, rows)) for name in sizes}, python=python)
        if "small" in tables:
            show({"360×360": jobs_at(SIZES["360×360"], [jobs.small_jobs])})
            table(["Message", "`encode`, array", "`decode`, array"], array_rows(mosaic(photos, *SIZES["360×360"])))
        if "lengths" in tables:
            cover_of(SIZES["12 MP"])
            show({name: jobs.length_jobs(size) for name, size in LENGTHS.items()})
        if "folders" in tables and covers:
            show({f"{count:,} files": jobs.folder_jobs(covers, count) for count in (10, 1000)}, python=python)
        if "largest" in tables:
            show({"250 MP": jobs_at(_LARGEST, [jobs.largest_jobs])})


if __name__ == "__main__":
    main()
