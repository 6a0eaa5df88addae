"""Time and memory of every command and its Python function, beside stegano and steghide where those are on the PATH.

For a run of a few minutes: --rows png --rows jpeg --rows robust --rows clean --size 360×360 --size "12 MP" --no-python
"""

import compileall
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import ganash_tf
import glsnet_tf
import pipelines
from benchmarks.tools import STEGO, command_cost, milliseconds, mosaic, table
from pipelines import comparison
from pipelines.data.datasets import all_image_files, image_files
from pipelines.io import images
from pipelines.io.images import Pixels

SIZES = {"360×360": (360, 360), "2 MP": (1200, 1600), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}
SIZES["250 MP"] = (12500, 20000)
PASSWORD = "correct horse"
JPEG_QUALITY = 92  # Phones write 90 to 97.
_MOST_PIXELS_FOR_PEERS = 48_000_000
_MOST_PIXELS_FOR_PAPER = 2_000_000

Job = tuple[str, str, Callable[[], object] | None]  # A name, a command, and the function that does the same.
Jobs = Iterator[Job]  # Each may read what the one before wrote.


def round_trip(name: str, size: int, output: str, password: str | None = None, **keywords: Any) -> Jobs:
    """`encode` from the cover with the output's suffix, and `decode`. `keywords` are `encode`'s, and its options."""
    Path("message").write_bytes(message := os.urandom(size))
    cover, locked = f"cover{Path(output).suffix}", "--password-file password" if password else ""
    options = " ".join(f"--{key}" if value is True else f"--{key} {value}" for key, value in keywords.items())
    yield (
        f"`encode`, {name}",
        f"{STEGO} encode --image {cover} --file message -o {output} --force {locked} {options}",
        partial(ganash_tf.encode, cover, message, output, password=password, force=True, **keywords),
    )
    yield f"`decode`, {name}", f"{STEGO} decode {output} {locked}", partial(ganash_tf.decode, output, password=password)


def short_size(cover: Pixels) -> int:
    return 100 if len(cover) == 360 else 10_000


def png_jobs(cover: Pixels) -> Jobs:
    """steghide always encrypts and stegano never does, so each follows the like row of ours."""
    yield from round_trip("PNG", short_size(cover), "stego.png")
    if shutil.which("stegano-lsb") and cover[..., 0].size <= _MOST_PIXELS_FOR_PEERS:
        yield "stegano, hide, PNG", "stegano-lsb hide -i cover.png -f message -o peer.png", None
        yield "stegano, reveal, PNG", "stegano-lsb reveal -i peer.png", None
    yield from round_trip("PNG, password", short_size(cover), "stego.png", PASSWORD)
    images.to_pillow(cover).save("cover.bmp")  # steghide cannot read PNG.
    yield from steghide_jobs(cover, "BMP", ".bmp")


def jpeg_jobs(cover: Pixels) -> Jobs:
    yield from round_trip("JPEG", short_size(cover), "stego.jpg")
    yield from round_trip("JPEG, password", short_size(cover), "stego.jpg", PASSWORD)
    yield from steghide_jobs(cover, "JPEG", ".jpg")


def steghide_jobs(cover: Pixels, kind: str, suffix: str) -> Jobs:
    if shutil.which("steghide") and cover[..., 0].size <= _MOST_PIXELS_FOR_PEERS:
        embed = f"steghide embed -cf cover{suffix} -ef message -sf peer{suffix} -p x -f"
        yield f"steghide, embed, {kind}, password", embed, None
        yield f"steghide, extract, {kind}, password", f"steghide extract -xf found -sf peer{suffix} -p x -f", None


def robust_jobs(cover: Pixels) -> Jobs:
    size = 16 if len(cover) == 360 else 600
    yield from round_trip("robust", size, "stego.jpg", robust=True)
    yield from round_trip("robust, password", size, "stego.jpg", PASSWORD, robust=True)


def paper_jobs(cover: Pixels) -> Jobs:
    if cover[..., 0].size <= _MOST_PIXELS_FOR_PAPER:
        yield from round_trip("`paper`, full", ganash_tf.capacity(cover, model="paper"), "stego.png", model="paper")


def full_jobs(cover: Pixels) -> Jobs:
    yield from round_trip("PNG, full", ganash_tf.capacity(cover), "stego.png")


def clean_jobs(_: Pixels) -> Jobs:
    """Every carrier is tried, and the command must fail."""

    def find_nothing(path: str, password: str | None) -> None:
        with suppress(ganash_tf.NoMessageError):
            ganash_tf.decode(path, password=password)

    for kind, path in (("PNG", "cover.png"), ("JPEG", "cover.jpg")):
        for name, password, option in (("", None, ""), (", password", PASSWORD, "--password-file password")):
            command = f"sh -c '! {STEGO} decode {path} {option}'"
            yield f"`decode`, clean {kind}{name}", command, partial(find_nothing, path, password)


def capacity_jobs(_: Pixels) -> Jobs:
    for kind, path in (("PNG", "cover.png"), ("JPEG", "cover.jpg")):
        yield f"`capacity`, {kind}", f"{STEGO} capacity --image {path}", partial(ganash_tf.capacities, path)


def picture_jobs(cover: Pixels) -> Jobs:
    for name, secret in ((", small secret", cover[:360, :360]), ("", cover)):
        images.save(images.Picture(secret[::-1]), "hidden.png")
        hide = partial(ganash_tf.hide, "cover.png", "hidden.png", "stego.png", force=True)
        yield f"`hide`{name}", f"{STEGO} hide --image cover.png --secret hidden.png --force", hide
    yield "`reveal`", f"{STEGO} reveal --force", partial(ganash_tf.reveal, "stego.png", "secret.png", force=True)


def analysis_jobs(cover: Pixels) -> Jobs:
    ganash_tf.encode(cover, os.urandom(short_size(cover)), "stego.png", force=True)
    compare = partial(comparison.compare, "cover.png", "stego.png")
    yield "`compare`", f"{STEGO} compare --cover cover.png --stego stego.png", compare
    yield "`detect`", f"{STEGO} detect stego.png", partial(glsnet_tf.detect, "stego.png")
    yield pairs_job("cover.png")


IMAGE_ROWS: dict[str, Callable[[Pixels], Jobs]] = {
    "png": png_jobs,
    "jpeg": jpeg_jobs,
    "robust": robust_jobs,
    "paper": paper_jobs,
    "full": full_jobs,
    "clean": clean_jobs,
    "capacity": capacity_jobs,
    "pictures": picture_jobs,
    "analysis": analysis_jobs,
}
ROWS = ("start-up", "arrays", *IMAGE_ROWS, "folders")


def image_jobs(make_cover: Callable[[], Pixels], rows: Iterable[str], jpeg: Path | None = None) -> Jobs:
    """`jpeg` is the cover's own file, if it has one."""
    cover = make_cover()
    images.to_pillow(cover).save("cover.png", compress_level=1)
    if jpeg:
        shutil.copyfile(jpeg, "cover.jpg")
    else:
        images.to_pillow(cover).save("cover.jpg", quality=JPEG_QUALITY)
    Path("password").write_text(PASSWORD)
    for row in rows:
        yield from IMAGE_ROWS[row](cover)


def pairs_job(covers: str) -> Job:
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


def show(cases: dict[str, tuple[Jobs, int]], *, python: bool) -> None:
    """A table for the commands and one for the functions. Each case has its jobs and how often to repeat them."""
    commands: dict[str, dict[str, str]] = {}
    functions: dict[str, dict[str, str]] = {}
    for case, (jobs, repeats) in cases.items():
        for name, command, function in jobs:
            if name not in commands and function:  # Code that is compiled on first use goes into its cache.
                command_cost(*shlex.split(command), repeats=1)
            cost = commands.setdefault(name, {})[case] = str(command_cost(*shlex.split(command), repeats=repeats))
            click.echo(f"{case}, {name}: {cost}", err=True)
            if function and python:
                time = milliseconds(function, repeats, warm_up=repeats > 1)
                functions.setdefault(name, {})[case] = f"{time:,.0f} ms"
    for heading, rows in (("Command", commands), ("Function", functions)):
        if rows:
            table([heading, *cases], ([name, *(row.get(case, "") for case in cases)] for name, row in rows.items()))


def array_rows(cover: Pixels) -> Iterator[list[object]]:
    for name, size in (("1 kB", 1000), ("Full", ganash_tf.capacity(cover))):
        encode = partial(ganash_tf.encode, cover, os.urandom(size))
        yield [name, *(f"{milliseconds(call):.1f} ms" for call in (encode, partial(ganash_tf.decode, encode())))]


@click.command(help=__doc__)
@click.option("--colour", multiple=True, required=True, metavar="DATA", help="Photos for the mosaics.")
@click.option("--grey", metavar="DATA", help="Small covers for the folders.")
@click.option("--rows", multiple=True, type=click.Choice(ROWS), default=ROWS)
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=tuple(SIZES)[:-1])
@click.option("--photo", type=click.Path(path_type=Path, resolve_path=True), help="A camera's JPEG, as one more size.")
@click.option("--repeats", type=click.IntRange(1), help="Runs of each cell.  [default: 5, 3 or 1, by size]")
@click.option("--python/--no-python", default=True, help="Time the functions too.")
def main(
    colour: tuple[str, ...],
    grey: str | None,
    rows: tuple[str, ...],
    sizes: tuple[str, ...],
    photo: Path | None,
    repeats: int | None,
    python: bool,
) -> None:
    for package in (ganash_tf, glsnet_tf, pipelines):  # As pip does. Compiling at each start would add 0.05 s.
        compileall.compile_dir(package.__path__[0], quiet=1)
    photos = [file.resolve() for file in all_image_files(colour)]
    covers = [file.resolve() for file in image_files(grey)] if grey else []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if "start-up" in rows:
            fixed = ("--help", "data list", "demo --force")
            table(["Command", "Cost"], ([name, command_cost(STEGO, *name.split())] for name in fixed))
        if "arrays" in rows:
            table(["Message", "Encode array", "Decode array"], array_rows(mosaic(photos, 360, 360)))
        if chosen := [row for row in IMAGE_ROWS if row in rows]:
            cases = {name: image_jobs(partial(mosaic, photos, *SIZES[name]), chosen) for name in sizes}
            if photo:
                cases[photo.name] = image_jobs(lambda: images.load(photo).pixels, chosen, photo)
            usual = {"360×360": 5, "48 MP": 1, "250 MP": 1}
            show({name: (jobs, repeats or usual.get(name, 3)) for name, jobs in cases.items()}, python=python)
        if covers and "folders" in rows:
            cells = {"10 files": (folder_jobs(covers, 10), 3), "1,000 files": (folder_jobs(covers, 1000), 1)}
            show(cells, python=python)


if __name__ == "__main__":
    main()
