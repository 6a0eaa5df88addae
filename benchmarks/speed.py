"""Time and memory of every command and its Python function, beside stegano and steghide where those are on the PATH."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import click

import ganash_tf
import glsnet_tf
from benchmarks.tools import STEGO, command_cost, milliseconds, mosaic, table
from pipelines import comparison
from pipelines.data.datasets import all_image_files, image_files
from pipelines.io import images
from pipelines.io.images import Pixels

SIZES = {"360×360": (360, 360), "2 MP": (1200, 1600), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}
SIZES["250 MP"] = (12500, 20000)

Jobs = Iterator[tuple[str, str, Callable[[], object] | None]]  # A name, a command, and the function that does the same.


def image_jobs(cover: Pixels) -> Jobs:
    """Each job reads what the one before wrote."""
    images.to_pillow(cover).save("cover.png", compress_level=1)
    images.save(images.Picture(cover[::-1]), "hidden.png")
    Path("password").write_text("correct horse")
    yield "`capacity`", f"{STEGO} capacity --image cover.png", partial(ganash_tf.capacity, "cover.png")
    short = 20 if len(cover) == 360 else 10_000
    for name, size, password in (
        ("full", ganash_tf.capacity(cover), None),
        ("password", short, "correct horse"),
        ("no password", short, None),
    ):
        Path("message").write_bytes(message := os.urandom(size))
        options = "--force --password-file password" if password else "--force"
        encode = partial(ganash_tf.encode, "cover.png", message, "stego.png", password=password, force=True)
        yield f"`encode`, {name}", f"{STEGO} encode --image cover.png --file message {options}", encode
        yield (
            f"`decode`, {name}",
            f"{STEGO} decode {options}",
            partial(ganash_tf.decode, "stego.png", password=password),
        )
        if len(cover) <= SIZES["48 MP"][0] and name != "full":
            yield from steghide_jobs(cover) if password else stegano_jobs()
    compare = partial(comparison.compare, "cover.png", "stego.png")
    yield "`compare`", f"{STEGO} compare --cover cover.png --stego stego.png", compare
    yield "`detect`", f"{STEGO} detect stego.png", partial(glsnet_tf.detect, "stego.png")
    hide = partial(ganash_tf.hide, "cover.png", "hidden.png", "stego.png", force=True)
    yield "`hide`", f"{STEGO} hide --image cover.png --secret hidden.png --force", hide
    yield "`reveal`", f"{STEGO} reveal --force", partial(ganash_tf.reveal, "stego.png", "secret.png", force=True)
    yield pairs_job("cover.png")


def stegano_jobs() -> Jobs:
    """It has no encryption, so it follows our rows without a password."""
    if shutil.which("stegano-lsb"):
        yield "stegano, hide, no password", "stegano-lsb hide -i cover.png -f message -o peer.png", None
        yield "stegano, reveal, no password", "stegano-lsb reveal -i peer.png", None


def steghide_jobs(cover: Pixels) -> Jobs:
    """It always encrypts, so it follows our rows with a password. It cannot read PNG."""
    if shutil.which("steghide"):
        images.to_pillow(cover).save("cover.bmp")
        yield "steghide, embed, password", "steghide embed -cf cover.bmp -ef message -sf peer.bmp -p x -f", None
        yield "steghide, extract, password", "steghide extract -xf found -sf peer.bmp -p x -f", None


def pairs_job(covers: str) -> tuple[str, str, Callable[[], object]]:
    command = f"{STEGO} make-pairs --covers {covers} --embedder suniward:0.4 -o pairs --force"
    return "`make-pairs`", command, partial(glsnet_tf.make_pairs, covers, "suniward:0.4", "pairs", force=True)


def folder_jobs(files: list[Path], count: int) -> Jobs:
    folder = f"folder{count}"
    os.mkdir(folder)
    for index in range(count):
        shutil.copy(files[index % len(files)], f"{folder}/{index}{files[index % len(files)].suffix}")
    yield pairs_job(folder)
    compare = partial(comparison.compare, "pairs/cover", "pairs/stego")
    yield "`compare`", f"{STEGO} compare --cover pairs/cover --stego pairs/stego", compare
    yield "`detect`", f"{STEGO} detect {folder}", partial(glsnet_tf.detect, folder)


def show(cases: dict[str, tuple[Jobs, int]], *, python: bool = True) -> None:
    """A table for the commands and one for the functions. Each case has its jobs and how often to repeat them."""
    commands: dict[str, list[str]] = {}
    functions: dict[str, list[str]] = {}
    for jobs, repeats in cases.values():
        for name, command, function in jobs:
            commands.setdefault(name, []).append(str(command_cost(*command.split(), repeats=repeats)))
            if function and python:
                time = milliseconds(function, repeats, warm_up=repeats > 1)
                functions.setdefault(name, []).append(f"{time:,.0f} ms")
    for heading, rows in (("Command", commands), ("Function", functions)):
        table([heading, *cases], ([name, *cells] for name, cells in rows.items()))


def array_rows(cover: Pixels) -> Iterator[list[object]]:
    for name, size in (("1 kB", 1000), ("Full", ganash_tf.capacity(cover))):
        encode = partial(ganash_tf.encode, cover, os.urandom(size))
        yield [name, *(f"{milliseconds(call):.1f} ms" for call in (encode, partial(ganash_tf.decode, encode())))]


@click.command(help=__doc__)
@click.option("--colour", multiple=True, required=True, metavar="DATA", help="Photos for the mosaics.")
@click.option("--grey", metavar="DATA", help="Small covers for the folders.")
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=tuple(SIZES)[:-1])
@click.option("--python/--no-python", default=True, help="Time the functions too.")
def main(colour: tuple[str, ...], grey: str | None, sizes: tuple[str, ...], python: bool) -> None:
    photos = [file.resolve() for file in all_image_files(colour)]
    covers = [file.resolve() for file in image_files(grey)] if grey else []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        fixed = ("--help", "data list", "demo --force")
        table(["Command", "Cost"], ([name, command_cost(STEGO, *name.split())] for name in fixed))
        table(["Message", "Encode array", "Decode array"], array_rows(mosaic(photos, 360, 360)))
        repeats = {"360×360": 5, "2 MP": 3}
        show({name: (image_jobs(mosaic(photos, *SIZES[name])), repeats.get(name, 1)) for name in sizes}, python=python)
        if covers:
            show({"10 files": (folder_jobs(covers, 10), 3), "1,000 files": (folder_jobs(covers, 1000), 1)})


if __name__ == "__main__":
    main()
