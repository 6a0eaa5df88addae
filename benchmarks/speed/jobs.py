"""What is timed: each command, its input files in the working folder, and the Python function that does the same."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ganash_tf
import glsnet_tf
from benchmarks.tools import STEGO
from pipelines import comparison
from pipelines.io import images
from pipelines.io.images import Pixels

PASSWORD = "correct horse"
JPEG_QUALITY = 92  # Phones write 90 to 97.

Job = tuple[str, str, Callable[[], object] | None]  # A name, a command, and the function that does the same.
Jobs = Iterator[Job]  # Each may read what the one before wrote.


def write_covers(cover: Pixels, jpeg: Path | None = None) -> None:
    """The files that the jobs read. `jpeg` is the cover's own file, if it has one."""
    images.to_pillow(cover).save("cover.png", compress_level=1)
    if jpeg:
        shutil.copyfile(jpeg, "cover.jpg")
    else:
        images.to_pillow(cover).save("cover.jpg", quality=JPEG_QUALITY)
    Path("password").write_text(PASSWORD)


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
    if shutil.which("stegano-lsb"):
        yield "stegano, hide, PNG", "stegano-lsb hide -i cover.png -f message -o peer.png", None
        yield "stegano, reveal, PNG", "stegano-lsb reveal -i peer.png", None
    yield from round_trip("PNG, password", short_size(cover), "stego.png", PASSWORD)
    images.to_pillow(cover).save("cover.bmp")  # steghide cannot read PNG.
    yield from steghide_jobs("BMP", ".bmp")


def jpeg_jobs(cover: Pixels) -> Jobs:
    yield from round_trip("JPEG", short_size(cover), "stego.jpg")
    yield from round_trip("JPEG, password", short_size(cover), "stego.jpg", PASSWORD)
    yield from steghide_jobs("JPEG", ".jpg")


def steghide_jobs(kind: str, suffix: str) -> Jobs:
    if shutil.which("steghide"):
        embed = f"steghide embed -cf cover{suffix} -ef message -sf peer{suffix} -p x -f"
        yield f"steghide, embed, {kind}, password", embed, None
        yield f"steghide, extract, {kind}, password", f"steghide extract -xf found -sf peer{suffix} -p x -f", None


def robust_jobs(cover: Pixels) -> Jobs:
    size = 16 if len(cover) == 360 else 600
    yield from round_trip("robust", size, "stego.jpg", robust=True)
    yield from round_trip("robust, password", size, "stego.jpg", PASSWORD, robust=True)


def paper_jobs(cover: Pixels) -> Jobs:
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
    "full": full_jobs,
    "clean": clean_jobs,
    "capacity": capacity_jobs,
    "pictures": picture_jobs,
    "analysis": analysis_jobs,
}


def small_jobs(cover: Pixels) -> Jobs:
    """Those that are timed at one size only."""
    for command in ("--help", "data list", "demo --force"):
        yield f"`{command.removesuffix(' --force')}`", f"{STEGO} {command}", None
    yield from paper_jobs(cover)


def length_jobs(size: int) -> Jobs:
    """A JPEG takes as much of the message as fits."""
    yield from round_trip("PNG", size, "stego.png")
    yield from round_trip("JPEG", min(size, ganash_tf.capacities("cover.jpg")["jpeg"].fits), "stego.jpg")


def largest_jobs(cover: Pixels) -> Jobs:
    yield from round_trip("PNG", short_size(cover), "stego.png")
    yield from round_trip("JPEG", short_size(cover), "stego.jpg")
    yield "`hide`", f"{STEGO} hide --image cover.png --secret cover.jpg --force", None


def pairs_job(covers: str) -> Job:
    command = f"{STEGO} make-pairs --covers {covers} --embedder suniward:0.4 -o pairs --force"
    return "`make-pairs`", command, partial(glsnet_tf.make_pairs, covers, "suniward:0.4", "others", force=True)


def folder_jobs(files: list[Path], count: int) -> Jobs:
    folder = f"folder{count}"
    os.mkdir(folder)
    for index in range(count):
        shutil.copy(files[index % len(files)], f"{folder}/{index}{files[index % len(files)].suffix}")
    yield pairs_job(folder)
    compare = partial(comparison.compare, "pairs/cover", "pairs/stego")
    yield "`compare`", f"{STEGO} compare --cover pairs/cover --stego pairs/stego", compare
    yield "`detect`", f"{STEGO} detect {folder}", partial(glsnet_tf.detect, folder)
