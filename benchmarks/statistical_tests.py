"""How often the statistical tests of `detect` flag clean images and stegos. Needs `steghide` and `outguess`.

Of each data set it takes every second file from the second on. The thresholds were set on the others.
"""

import io
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import click
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from benchmarks.tools import table
from glsnet_tf.analysis.evidence import Check, Suspect
from glsnet_tf.analysis.statistical import CHECKS
from glsnet_tf.analysis.statistical.pixels import former_jpeg, low_bits
from glsnet_tf.embedders import jsteg
from pipelines.data.datasets import image_files
from pipelines.errors import StegoError
from pipelines.io import dct, images, jpeg
from pipelines.io.images import Pixels

SIDE = 512
QUALITIES = 70, 75, 80, 85, 90, 95
Random: TypeAlias = np.random.Generator
JpegMaker: TypeAlias = Callable[[Pixels, int, Random], bytes | None]  # None if the tool refuses the cover.


def overwritten(cover: Pixels, random: Random, rate: float = 1, planes: int = 1) -> Pixels:
    bits = random.integers(2**planes, size=cover.shape, dtype=np.uint8)
    return np.where(random.random(cover.shape, np.float32) < rate, cover >> planes << planes | bits, cover)


def in_a_band(cover: Pixels, random: Random, rate: float = 1, planes: int = 1) -> Pixels:
    """A tenth of the image, along a random edge."""
    stego = cover.copy()
    turned = np.rot90(stego, int(random.integers(4)))
    turned[: len(turned) // 10] = overwritten(turned[: len(turned) // 10], random, rate, planes)
    return stego


def in_one_channel(cover: Pixels, random: Random, rate: float) -> Pixels:
    stego, channel = cover.copy(), random.integers(cover.shape[2])
    stego[..., channel] = overwritten(cover[..., channel], random, rate)
    return stego


def nudged(cover: Pixels, random: Random, rate: float) -> Pixels:
    """A share of the samples changed by +1 or -1."""
    signs = 2 * random.integers(2, size=cover.shape, dtype=np.int16) - 1
    return (cover + signs * (random.random(cover.shape, np.float32) < rate)).clip(0, 255).astype(np.uint8)


def retoned(cover: Pixels, random: Random) -> Pixels:
    """Another contrast and gamma, which leave gaps and peaks in the histogram."""
    curve = 128 + (255 * np.linspace(0, 1, 256) ** random.uniform(0.7, 1.4) - 128) * random.uniform(0.8, 1.25)
    return np.rint(curve).clip(0, 255).astype(np.uint8)[cover]


def edited(cover: Pixels, random: Random) -> Pixels:
    """One of six light edits. Strong ones leave nothing of a JPEG to be mistaken."""
    image, kind, strength = images.to_pillow(cover), int(random.integers(6)), random.uniform(1.02, 1.3)
    enhancers = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color, ImageEnhance.Sharpness
    if kind < len(enhancers):
        image = enhancers[kind](image).enhance(strength)
    elif kind == len(enhancers):
        image = image.filter(ImageFilter.UnsharpMask(1, int(random.integers(20, 100)), 3))
    else:
        image = image.copy()
        ImageDraw.Draw(image).text((20, 20), "A caption", fill="gray", font_size=40)
    return images.from_pillow(image)


def saved(cover: Pixels, quality: int, subsampling: str = "4:2:0") -> bytes:
    file = io.BytesIO()
    images.to_pillow(cover).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.getvalue()


def through_jpeg(cover: Pixels, quality: int, subsampling: str = "4:2:0") -> Pixels:
    return images.from_pillow(Image.open(io.BytesIO(saved(cover, quality, subsampling))))


def by_jsteg(cover: Pixels, quality: int, random: Random) -> bytes | None:
    image = jpeg.compress(cover, quality)
    usable = dct.nonzero_ac(image.luma.coefficients >> 1)
    if not usable:
        return None
    return jpeg.to_bytes(jsteg.embed(image, usable / 2 / dct.nonzero_ac(image.luma.coefficients), random))


def by_f5(cover: Pixels, quality: int, random: Random) -> bytes:
    """Westfeld (2001), with the code that F5 picks at half its capacity: two bits in three coefficients.

    A group that lacks the wanted bits has one coefficient moved towards zero. If that makes a zero, the next
    coefficient joins the group, and the same bits are tried again.
    """
    image = jpeg.compress(cover, quality)
    planes = [component.coefficients for component in image.components]
    flat = np.concatenate([plane.ravel() for plane in planes])
    is_ac = np.concatenate([np.tile(np.arange(64).reshape(8, 8) > 0, np.array(p.shape) // 8).ravel() for p in planes])
    order = random.permutation(np.flatnonzero(is_ac & (flat != 0)))
    values = flat[order].tolist()
    capacity = len(order) - 0.51 * np.count_nonzero(np.abs(flat[order]) == 1)
    unused = iter(range(len(values)))
    for wanted in random.integers(4, size=int(capacity / 4)).tolist():
        group: list[int] = []
        while len(group := group + list(islice(unused, 3 - len(group)))) == 3:
            first, second, third = ((values[index] + (values[index] < 0)) & 1 for index in group)
            if not (place := wanted ^ first ^ 2 * second ^ 3 * third):
                break
            values[group[place - 1]] -= 1 if values[group[place - 1]] > 0 else -1
            if values[group[place - 1]]:
                break
            del group[place - 1]
    flat[order] = values
    parts = np.split(flat, np.cumsum([plane.size for plane in planes[:-1]], dtype=int))
    components = (
        replace(old, coefficients=new.reshape(old.coefficients.shape))
        for old, new in zip(image.components, parts, strict=True)
    )
    return jpeg.to_bytes(replace(image, components=tuple(components)))


def by_steghide(cover: Pixels, quality: int, random: Random) -> bytes | None:
    content = saved(cover, quality)
    capacity = sum(np.count_nonzero(part.coefficients) for part in jpeg.read(content).components) // 24
    files = {"cover.jpg": content, "message": random.bytes(int(capacity) // 2)}
    return _run("steghide embed -cf cover.jpg -ef message -sf stego.jpg -p key -Z -N", files)[0]


def by_outguess(cover: Pixels, quality: int, random: Random) -> bytes | None:
    file = io.BytesIO()
    images.to_pillow(images.with_channels(cover, 3)).save(file, "PPM")
    command = f"outguess -p {quality} -k key -d message cover.ppm stego.jpg"
    report = _run(command, {"cover.ppm": file.getvalue(), "message": b"?"})[1]
    if not (bits := re.search(r"Correctable message size: (\d{1,8}) bits", report)):
        return None
    return _run(command, {"cover.ppm": file.getvalue(), "message": random.bytes(int(bits[1]) // 16)})[0]


def _run(command: str, files: dict[str, bytes]) -> tuple[bytes | None, str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        return None if done.returncode else Path(folder, "stego.jpg").read_bytes(), done.stderr


def compressed_before(make: JpegMaker) -> JpegMaker:
    return lambda cover, quality, random: make(through_jpeg(cover, int(random.integers(70, 99))), quality, random)


def plain(cover: Pixels, quality: int, random: Random) -> bytes:
    return saved(cover, quality)


IN_PIXELS: dict[str, Callable[[Pixels, Random], Pixels]] = {
    "Clean, new tones": retoned,
    **{f"{rate}": partial(overwritten, rate=rate) for rate in (0.05, 0.2)},
    "0.2, one channel": partial(in_one_channel, rate=0.2),
    **{f"Band, {rate}": partial(in_a_band, rate=rate) for rate in (0.2, 1)},
    "1 to 6 planes": lambda cover, random: overwritten(cover, random, planes=int(random.integers(1, 7))),
    "Band, 4 planes": partial(in_a_band, planes=4),
}
AFTER_JPEG: dict[str, Callable[[Pixels, Random], Pixels]] = {
    "Clean": lambda cover, random: cover,
    "Clean, edited": edited,
    **{f"±1 in {rate:.1%}": partial(nudged, rate=rate) for rate in (0.001, 0.02, 0.25)},
}
IN_JPEGS: dict[str, JpegMaker] = {
    "Clean": plain,
    "Clean, twice": compressed_before(plain),
    "JSteg": by_jsteg,
    "OutGuess": by_outguess,
    "steghide": by_steghide,
    "F5": by_f5,
    "steghide, twice": compressed_before(by_steghide),
    "F5, twice": compressed_before(by_f5),
}


def is_flagged(source: Pixels | Path, checks: Sequence[Check] = CHECKS) -> bool:
    suspect = Suspect(source)
    try:
        return any(check(suspect).findings for check in checks)
    except StegoError:
        return False


def jpeg_is_flagged(content: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suspect.jpg").write_bytes(content)
        return is_flagged(Path(folder, "suspect.jpg"))


def middle(file: Path) -> Pixels:
    """Cut off the grid of a JPEG's blocks, so that an earlier compression is a case of its own."""
    pixels = images.without_idle_colour(images.load(file).pixels)
    top, left = ((side - SIDE) // 16 * 8 + 3 if side > SIDE + 8 else 0 for side in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + SIDE, left : left + SIDE])


def share(flags: Iterable[bool]) -> str:
    return f"{100 * np.mean(list(flags)):.0f}"


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
@click.option("--count", default=48, show_default=True, help="Covers from each data set. Clean files are all read.")
def main(data: tuple[str, ...], count: int) -> None:
    random = np.random.default_rng(0)
    clean, in_pixels, after_jpeg, in_jpegs = [], [], [], []
    for source in data:
        files = sorted(image_files(source), key=str)[1::2]
        clean.append([source, len(files), sum(map(is_flagged, files))])
        covers = [middle(file) for file in files[:: max(len(files) // count, 1)][:count]]
        cases = [(cover, QUALITIES[index % len(QUALITIES)]) for index, cover in enumerate(covers)]
        decoded = [through_jpeg(*case, str(random.choice(["4:2:0", "4:4:4"]))) for case in cases]
        start: list[object] = [source, len(covers)]
        in_pixels.append(
            start + [share(is_flagged(f(x, random), [low_bits.check]) for x in covers) for f in IN_PIXELS.values()]
        )
        after_jpeg.append(
            start + [share(is_flagged(f(x, random), [former_jpeg.check]) for x in decoded) for f in AFTER_JPEG.values()]
        )
        made = (filter(None, (make(*case, random) for case in cases)) for make in IN_JPEGS.values())
        in_jpegs.append(start + [share(map(jpeg_is_flagged, contents)) for contents in made])
    table(["Source", "Clean files", "Flagged"], clean)
    for columns, rows in ((IN_PIXELS, in_pixels), (AFTER_JPEG, after_jpeg), (IN_JPEGS, in_jpegs)):
        table(["Source", "Covers", *columns], rows)


if __name__ == "__main__":
    main()
