"""Time and memory of the hiders, beside stegano and steghide where those are on the PATH."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import click

import ganash_tf
from benchmarks.tools import STEGO, command_cost, milliseconds, mosaic, table
from pipelines import images
from pipelines.datasets import image_files
from pipelines.images import Pixels

SIZES = {"360×360": (360, 360), "12 MP": (3000, 4000)}


def in_process(cover: Pixels) -> Iterator[list[object]]:
    images.save(images.load(cover), "cover.png")
    for name, size in (("1 kB", 1000), ("full", ganash_tf.capacity(cover))):
        message = os.urandom(size)
        stego = ganash_tf.encode(cover, message)
        calls: list[Callable[[], object]] = [
            partial(ganash_tf.encode, cover, message),
            partial(ganash_tf.decode, stego),
            partial(ganash_tf.encode, "cover.png", message, "stego.png", force=True),
            partial(ganash_tf.decode, "stego.png"),
        ]
        yield [name, *(f"{milliseconds(call):.1f} ms" for call in calls)]


def commands(name: str, cover: Pixels) -> Iterator[list[object]]:
    for suffix in ("png", "bmp"):
        images.to_pillow(cover).save(f"cover.{suffix}", compress_level=3)
    short = 20 if name == "360×360" else 10_000
    encode, decode = (STEGO, "encode", "--image", "cover.png", "--file", "message", "--force"), (STEGO, "decode")

    Path("message").write_bytes(os.urandom(short))
    Path("password").write_text("correct horse")
    case = f"{name}, {short:,} bytes"
    yield [case, "stego", command_cost(*encode), command_cost(*decode)]
    password = "--password-file", "password"
    yield [case, "stego, password", command_cost(*encode, *password), command_cost(*decode, *password)]
    if shutil.which("stegano-lsb"):
        hide = command_cost("stegano-lsb", "hide", "-i", "cover.png", "-f", "message", "-o", "peer.png", repeats=1)
        yield [case, "stegano", hide, command_cost("stegano-lsb", "reveal", "-i", "peer.png")]
    if shutil.which("steghide"):
        shared = "-sf", "peer.bmp", "-p", "x", "-f"
        hide = command_cost("steghide", "embed", "-cf", "cover.bmp", "-ef", "message", *shared)
        yield [case, "steghide (BMP)", hide, command_cost("steghide", "extract", "-xf", "found", *shared)]

    Path("message").write_bytes(os.urandom(ganash_tf.capacity(cover)))
    yield [f"{name}, full", "stego", command_cost(*encode), command_cost(*decode)]
    images.to_pillow(cover[::-1]).save("hidden.png", compress_level=3)
    hide = command_cost(STEGO, "hide", "--image", "cover.png", "--secret", "hidden.png", "--force", repeats=1)
    yield [f"{name}, a picture", "stego hide, reveal", hide, command_cost(STEGO, "reveal", "--force", repeats=1)]


@click.command(help=__doc__)
@click.option("--colour", multiple=True, required=True, metavar="DATA")
def main(colour: tuple[str, ...]) -> None:
    files = [file for data in colour for file in image_files(data)]
    covers = {name: mosaic(files, *size) for name, size in SIZES.items()}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table(["Message", "Encode array", "Decode array", "Encode file", "Decode file"], in_process(covers["360×360"]))
        table(["Case", "Tool", "Hide", "Recover"], (row for item in covers.items() for row in commands(*item)))


if __name__ == "__main__":
    main()
