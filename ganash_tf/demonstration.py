"""`stego demo`: hide a message in a sample photo, read it back from the file, and draw what changed."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ganash_tf.messages import capacity, decode, encode
from pipelines.data.samples import sample_photo
from pipelines.errors import StegoError, wrong_type
from pipelines.io import images
from pipelines.io.files import StrPath, check_output
from pipelines.measure import metrics, plots

MESSAGE = "Meet me at the usual café at nine. Bring the map. ☕"


@dataclass(frozen=True)
class Demonstration:
    recovered: str
    capacity: int
    psnr: float
    changed_pixels: int
    pixels: int
    encode_seconds: float
    decode_seconds: float
    stego_path: Path
    picture_path: Path


def demo(folder: StrPath = "stego-demo", *, force: bool = False) -> Demonstration:
    """Write `cover.png`, `stego.png` and `comparison.png` into `folder`."""
    if not isinstance(folder, str | os.PathLike):
        raise wrong_type("folder", folder, "a path")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StegoError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    cover_path, stego_path, picture_path = paths = [
        Path(folder, f"{name}.png") for name in ("cover", "stego", "comparison")
    ]
    for path in paths:
        check_output(path, force=force)
    cover = sample_photo()
    images.save(images.load(cover), cover_path, replace=force)

    started = time.perf_counter()
    stego = encode(cover_path, MESSAGE, stego_path, force=force)
    encoded = time.perf_counter()
    recovered = decode(stego_path).decode()
    times = encoded - started, time.perf_counter() - encoded

    psnr, changed = metrics.psnr(cover, stego), int((cover != stego).any(axis=2).sum())
    title = f"{len(MESSAGE.encode())} bytes hidden in {changed} pixels, PSNR {psnr:.1f} dB"
    plots.difference(cover, stego, title, picture_path, replace=force)
    return Demonstration(
        recovered, capacity(cover), psnr, changed, cover[..., 0].size, *times, stego_path, picture_path
    )
