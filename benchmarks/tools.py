"""Timing, test covers and tables for the benchmarks."""

import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.terminal import notices

notices.setLevel(logging.ERROR)  # Or each of thousands of messages would be announced as having no password.

STEGO = str(Path(sys.executable).with_name("stego"))
_DRAWING_SIDE = 256

# Linux passes a parent's peak memory on to its child, so commands are measured from a small interpreter.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def command_cost(*command: object, repeats: int = 3) -> Cost:
    """A whole process: the median wall time and the largest peak memory."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr}")
        runs.append([float(figure) for figure in done.stdout.split()])
    return Cost(statistics.median(run[0] for run in runs), max(run[1] for run in runs))


def milliseconds(call: Callable[[], object], repeats: int = 15, *, warm_up: bool = True) -> float:
    """The median."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def mean_and_least(values: Sequence[float]) -> str:
    return f"{statistics.fmean(values):.1f} ({min(values):.1f})"


def square(pixels: Pixels, side: int = 360) -> Pixels:
    return images.from_pillow(images.to_pillow(pixels).resize((side, side), Image.Resampling.LANCZOS))


def mosaic(files: Sequence[Path], height: int, width: int) -> Pixels:
    """A large colour image with real detail throughout; it is harder to compress than a phone photo."""
    tiles = [square(images.with_channels(images.load(file).pixels, 3), 400) for file in files]
    random = np.random.default_rng(0)
    order = random.integers(len(tiles), size=(-(-height // 400), -(-width // 400)))
    # Rolled, or a compressor would find the tiles that repeat.
    rows = [np.hstack([np.roll(tiles[index], random.integers(400), axis=0) for index in row]) for row in order]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def made_up_covers(side: int = 360) -> dict[str, Pixels]:
    screenshot = Image.new("RGB", (side, side), "white")
    draw = ImageDraw.Draw(screenshot)
    draw.rectangle((0, 0, side, 28), fill=(0, 100, 255))
    draw.multiline_text((8, 36), "\n".join(" ".join(dir(os)[line::24]) for line in range(24)), fill="black")
    return {
        "white": np.full((side, side, 3), 255, np.uint8),
        "black": np.zeros((side, side, 3), np.uint8),
        "noise": np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8),
        "screenshot": images.from_pillow(screenshot),
    }


def drawing(random: np.random.Generator) -> Image.Image:
    """Boxes and text on a plain ground, as in a screenshot."""

    def colour() -> tuple[int, ...]:
        return tuple(map(int, random.choice(np.array([random.integers(256, size=3), [255] * 3, [0] * 3]))))

    image = Image.new("RGB", (_DRAWING_SIDE, _DRAWING_SIDE), colour())
    pen = ImageDraw.Draw(image)
    for _ in range(random.integers(5)):
        pen.rectangle(np.sort(random.integers(_DRAWING_SIDE, size=(2, 2)), axis=0).ravel().tolist(), fill=colour())
    size, ink = int(random.integers(9, 24)), colour()
    for top in range(0, int(random.integers(2 * _DRAWING_SIDE)), size + 3):
        text = "".join(random.choice(list("etaoinshrdlu MW.,   0123"), random.integers(60)))
        pen.text((4, top), text, fill=ink, font=ImageFont.load_default(size))
    return image
