"""How often a random message comes back exactly after each channel, and at what PSNR."""

import io
import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

from benchmarks.chat_apps import channels
from benchmarks.tools import made_up_covers, table
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.carriers.robust.carrier import RobustCarrier
from ganash_tf.envelope.frame import Message
from pipelines.data.scanning import scan
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.measure.metrics import psnr

_PASSWORD = b"benchmark"
_SHORT_BYTES = 64


def trial(carrier: RobustCarrier, cover: Pixels, size: int, number: int) -> dict[str, Any]:
    """The PSNR, and whether each channel gave the message. A refusal fails them all; wrong bytes end the benchmark."""
    message = Message(np.random.default_rng(number).bytes(size))
    ways = channels.FOR_ALL | (channels.FOR_SHORT | channels.BEYOND if size <= _SHORT_BYTES else {})
    try:
        stego = carrier.embed(InputImage(cover), message, _PASSWORD).to_array()
    except StegoError:
        return {"psnr": None, "exact": dict.fromkeys(ways, False)}
    exact, photo = {}, Image.fromarray(stego)
    for name, trip in channels.trips(number, ways).items():
        try:
            found = carrier.extract(InputImage(np.asarray(ways[name](photo, trip))), _PASSWORD)
        except StegoError:
            found = None
        if found not in (None, message):
            raise AssertionError("Wrong bytes.")
        exact[name] = found is not None
    return {"psnr": psnr(cover, np.atleast_3d(stego)), "exact": exact}


def _photo(path: Path) -> Pixels:
    return images.flattened(images.load(path))


def covers(paths: list[Path], screenshots: Path | None) -> Iterator[tuple[str, Callable[[], Pixels]]]:
    """Each cover's kind, and what makes it. The hard ones come only with `screenshots`."""
    if screenshots is None:
        yield from (("Photos", partial(_photo, path)) for path in paths)
        return
    for name in ("white", "black"):
        yield name.title(), partial(made_up_covers(2000)[name][:1500].copy)
    yield from (("Screenshots", partial(_photo, path)) for path in scan(screenshots)[::22])

    def part(path: Path, ratio: float) -> Pixels:
        photo = _photo(path)
        return photo[: round(photo.shape[1] / ratio), : round(photo.shape[0] * ratio)]

    for kind, ratio in (("Portraits, 9:16", 9 / 16), ("Panoramas, 4:1", 4.0)):
        yield from ((kind, partial(part, path, ratio)) for path in paths[:: max(len(paths) // 4, 1)][:4])


def summary(trials: list[dict[str, Any]]) -> None:
    """A column for each kind of cover and size of message."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for found in sorted(trials, key=lambda found: found["bytes"]):
        groups.setdefault(f"{found['kind']}, {found['bytes']} bytes", []).append(found)

    def quality(group: list[dict[str, Any]]) -> str:
        made = [found["psnr"] for found in group if found["psnr"]]
        return f"{statistics.fmean(made):.1f} ({min(made):.1f})" if made else ""

    def exact(group: list[dict[str, Any]], channel: str) -> str:
        results = [found["exact"][channel] for found in group if channel in found["exact"]]
        return f"{sum(results)}/{len(results)}" if results else ""

    rows = [
        ["Mean PSNR (least), dB", *map(quality, groups.values())],
        ["Refused", *(str(sum(not found["psnr"] for found in group)) for group in groups.values())],
    ]
    for channel in channels.FOR_ALL | channels.FOR_SHORT | channels.BEYOND:
        rows.append([channel, *(exact(group, channel) for group in groups.values())])
    table(["", *groups], rows)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--bytes", "sizes", multiple=True, default=[_SHORT_BYTES, 600])
@click.option("--every", default=1, help="Take one photo in this many.")
@click.option("--first", default=0, help="The number of the first photo to take.")
@click.option("--hard", type=click.Path(exists=True, path_type=Path), help="Screenshots. Measures the hard covers.")
@click.option("--rules", is_flag=True, help="Plain rules take the networks' place.")
@click.option("--log", type=click.File("w"), help="Gets each trial as a line of JSON.")
def main(
    folders: tuple[Path, ...],
    sizes: tuple[int, ...],
    every: int,
    first: int,
    hard: Path | None,
    rules: bool,
    log: io.TextIOBase,
) -> None:
    carrier, trials = RobustCarrier(learned=not rules), []
    paths = [path for folder in folders for path in scan(folder)]
    for number, (kind, make) in list(enumerate(covers(paths, hard)))[first::every]:
        cover = make()
        for size in sizes:
            trials.append({"kind": kind, "number": number, "bytes": size} | trial(carrier, cover, size, number))
            if log:
                print(json.dumps(trials[-1]), file=log, flush=True)
    summary(trials)


if __name__ == "__main__":
    main()
