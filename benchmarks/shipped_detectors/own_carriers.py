"""How many of this tool's own stegos `detect` flags, with all its tests. A short message has 100 bytes."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

import ganash_tf
import glsnet_tf
from benchmarks.tools import table
from ganash_tf import carriers
from ganash_tf.carriers.protocol import InputImage
from pipelines.data.datasets import image_files
from pipelines.data.samples import sample_photo

_CARRIERS: dict[str, tuple[str, dict[str, Any]]] = {
    "PNG": (".png", {}),
    "JPEG": (".jpg", {}),
    "`--robust`": (".png", {"robust": True}),
    "`--model paper`": (".png", {"model": "paper"}),
    "`hide`": (".png", {}),
}
_CASES = [(password, is_full) for password in (None, "correct horse") for is_full in (False, True)]
_SHORT_BYTES, _SMALL_SIDE = 100, 32


def stegos(cover: Path, password: str | None, is_full: bool, folder: Path) -> Iterator[tuple[str, Path]]:
    """One for each carrier that takes the cover, with its row's name."""
    for name, (suffix, keywords) in _CARRIERS.items():
        stego = folder / f"stego{suffix}"
        try:
            if name == "`hide`":
                secret = sample_photo() if is_full else sample_photo()[:_SMALL_SIDE, :_SMALL_SIDE]
                ganash_tf.hide(cover, secret, stego, password=password, force=True)
            else:
                room = carriers.choose(stego, **keywords).carrier.capacity(InputImage(cover))
                message = np.random.default_rng(0).bytes(room if is_full else min(_SHORT_BYTES, room))
                ganash_tf.encode(cover, message, stego, password=password, force=True, **keywords)
        except ganash_tf.StegoError:
            continue
        yield name, stego
        if "robust" in keywords:
            with Image.open(stego) as image:
                image.resize((image.width * 4 // 5, image.height * 4 // 5)).save(folder / "sent.jpg", quality=85)
            yield f"{name}, resized", folder / "sent.jpg"


def rows(source: str, covers: Sequence[Path]) -> Iterator[list[str]]:
    """Without a password, only a finding that names this tool counts."""
    made, flagged, untrained = Counter[Any](), Counter[Any](), Counter[Any]()
    with tempfile.TemporaryDirectory() as folder:
        for cover in covers:
            for case in _CASES:
                for name, stego in stegos(cover, *case, Path(folder)):
                    (verdict,) = glsnet_tf.detect(stego)
                    made[name, case] += 1
                    flagged[name, case] += any(case[0] or one.test.startswith("stego-") for one in verdict.findings)
                    untrained[name, case] += any(one.kind != "learned" for one in verdict.findings)
    for name in dict.fromkeys(name for name, _ in made):
        cells = [*((flagged, case) for case in _CASES), (untrained, _CASES[-1])]
        yield [source, name, *(f"{counts[name, case]}/{made[name, case]}" for counts, case in cells)]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--count", default=15, show_default=True, help="Covers from each folder, evenly spread.")
def main(folders: tuple[Path, ...], count: int) -> None:
    def spread(files: Sequence[Path]) -> Sequence[Path]:
        return files[:: max(len(files) // count, 1)][:count]

    header = ["Covers", "Carrier", "Short", "Full", "Short, with a password", "Full, with a password"]
    header.append("The last, without the trained detectors")
    table(header, (row for folder in folders for row in rows(folder.name, spread(image_files(folder)))))


if __name__ == "__main__":
    main()
