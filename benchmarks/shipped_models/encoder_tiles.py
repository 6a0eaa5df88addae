"""Cut photos into the tiles that the shipped GANash encoders were trained on.

Most lossless photos that people have were scaled down, so each photo also gives tiles at smaller sizes, by several
resamplers. The tiles are uncompressed, which keeps training from waiting for them.
"""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from pipelines.data.datasets import all_image_files
from pipelines.io import images

_SIDE = 192
_SIZES, _TILES_PER_SIZE = 3, 4
_RESAMPLERS = tuple(Image.Resampling[name] for name in ("LANCZOS", "LANCZOS", "BICUBIC", "BICUBIC", "BILINEAR", "BOX"))


@click.command(help=__doc__)
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
def main(data: tuple[str, ...], output: Path) -> None:
    output.mkdir(parents=True)
    random = np.random.default_rng(0)
    for number, file in enumerate(all_image_files(list(data))):
        photo = images.to_pillow(images.load(file).pixels)
        if (most := min(min(photo.size) / _SIDE, 8)) < 1:
            continue
        for size, factor in enumerate([1, *most ** random.uniform(0.2, 1, _SIZES - 1)]):
            span, resampler = int(_SIDE * factor), _RESAMPLERS[random.integers(len(_RESAMPLERS))]
            for tile in range(min(photo.width * photo.height // span**2, _TILES_PER_SIZE)):
                left, top = (int(random.integers(side - span + 1)) for side in photo.size)
                cut = photo.resize((_SIDE, _SIDE), resampler, (left, top, left + span, top + span))
                cut.save(output / f"{number}-{size}-{tile}.ppm")


if __name__ == "__main__":
    main()
