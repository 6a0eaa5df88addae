"""Timing, test covers and tables for the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pipelines import images
from pipelines.images import Pixels

STEGO = str(Path(sys.executable).with_name("stego"))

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


def milliseconds(call: Callable[[], object], repeats: int = 15) -> float:
    """The median, after one call to warm up."""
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
    """A large colour image with real detail throughout, which is harder to compress than a phone photo."""
    tiles = [square(images.with_channels(images.load(file).pixels, 3), 400) for file in files]
    order = np.random.default_rng(0).integers(len(tiles), size=(-(-height // 400), -(-width // 400)))
    return np.vstack([np.hstack([tiles[index] for index in row]) for row in order])[:height, :width]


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
