"""Time and memory of the whole `detect` command: a small image, a 12 MP one, and a folder of 1,000."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.tools import STEGO, command_cost, mosaic, table
from pipelines.data.datasets import all_image_files
from pipelines.io import images
from pipelines.io.images import Pixels

_FOLDER_FILES, _FOLDER_SIDE = 1000, 256
_KINDS = {"grey PNG": ("L", ".png"), "colour PNG": ("RGB", ".png"), "colour JPEG": ("RGB", ".jpg")}


def pieces(large: Pixels) -> Iterator[Pixels]:
    """Different squares, since the tests' time depends on the content."""
    height, width = (side - _FOLDER_SIDE for side in large.shape[:2])
    for index in range(_FOLDER_FILES):
        top, left = index * 397 % height, index * 613 % width
        yield large[top : top + _FOLDER_SIDE, left : left + _FOLDER_SIDE]


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
@click.option("--repeats", default=3, show_default=True)
def main(data: tuple[str, ...], repeats: int) -> None:
    large = mosaic(all_image_files(data)[:80], 3000, 4000)
    cases = {"360×360": [large[:360, :360]], "12 MP": [large], "1,000 files of 256×256": list(pieces(large))}

    def cost(covers: list[Pixels], mode: str, suffix: str) -> object:
        with tempfile.TemporaryDirectory() as folder:
            for index, pixels in enumerate(covers):
                images.to_pillow(pixels).convert(mode).save(Path(folder, f"{index}{suffix}"), quality=90)
            return command_cost(STEGO, "detect", folder, repeats=repeats)

    rows = ([name, *(cost(covers, *kind) for kind in _KINDS.values())] for name, covers in cases.items())
    table(["Suspects", *_KINDS], rows)


if __name__ == "__main__":
    main()
