"""Random round trips, clean and damaged images, and damaged files: each must give the right result or a clear error."""

import io
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import ganash_tf
import glsnet_tf
from benchmarks.tools import made_up_covers, table
from pipelines.data.samples import sample_photo
from pipelines.io import images
from pipelines.io.images import Pixels

Random = np.random.Generator
_PASSWORD_SHARE = 0.02  # Each costs three calls of Argon2id.
_FORMATS = ("PNG", "PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")


class Trials:
    """Each trial returns its outcome. A wrong result or an unexpected exception is raised."""

    def __init__(self, folder: Path) -> None:
        self._sources, self._path = [sample_photo(), *made_up_covers().values()], folder / "image.png"

    def round_trip(self, random: Random) -> str:
        stego, message, password = self._stego(random)
        images.save(images.load(stego), self._path, sync=False)
        if ganash_tf.decode(self._path, password=password) != message:
            raise AssertionError("Wrong bytes.")
        return "exact"

    def clean(self, random: Random) -> str:
        return self._read(self._cover(random), None, None)

    def damaged_pixels(self, random: Random) -> str:
        stego, message, password = self._stego(random)
        places = random.integers(stego.size, size=int(np.exp(random.uniform(0, 7))))
        stego.reshape(-1)[places] += random.choice(np.array([1, 2, 128, 255], np.uint8), len(places))
        return self._read(stego, message, password)

    def damaged_file(self, random: Random) -> str:
        stego, message, password = self._stego(random)
        file = io.BytesIO()
        image = images.to_pillow(images.load(stego).pixels)
        image.save(file, random.choice(_FORMATS), lossless=True, method=0, speed=10)
        content = np.frombuffer(file.getvalue(), np.uint8).copy()
        # Headers are short, and are where damage misleads most.
        places = random.integers(min(len(content), random.choice([40, 200, 10**6])), size=random.integers(1, 6))
        content[places] = random.integers(256, size=len(places))
        self._path.write_bytes(content[: random.integers(len(content)) if random.random() < 0.2 else None].tobytes())
        if random.random() < 0.1:
            glsnet_tf.detect(self._path)
        return self._read(self._path, message, password)

    def _cover(self, random: Random) -> Pixels:
        source, (height, width) = self._sources[random.choice([0, 0, 0, 0, 1, 2, 3, 4])], random.integers(24, 72, 2)
        top, left = random.integers(280, size=2)
        cover = source[top : top + height, left : left + width, : random.choice([1, 3, 3])]
        if random.random() < 0.2:
            return np.dstack([cover, random.choice(np.array([0, 9, 255, 255], np.uint8), (height, width))])
        return cover

    def _stego(self, random: Random) -> tuple[Pixels, bytes, str | None]:
        cover, password = self._cover(random), "pässword" if random.random() < _PASSWORD_SHARE else None
        size = round(ganash_tf.capacity(cover) * random.choice([0, 1, *random.random(6) ** 2]))
        message = random.integers(random.choice([2, 256]), size=size, dtype=np.uint8).tobytes()
        return ganash_tf.encode(cover, message, password=password), message, password

    def _read(self, image: images.ImageSource, message: bytes | None, password: str | None) -> str:
        try:
            ganash_tf.reveal(image)
        except ganash_tf.StegoError:
            pass
        else:
            raise AssertionError("A picture that was never hidden.")
        try:
            found = ganash_tf.decode(image, password=password)
        except ganash_tf.StegoError:
            return "refused"
        if found != message:
            raise AssertionError("Wrong bytes.")
        return "exact"


def outcomes(count: int) -> dict[str, Counter[str]]:
    """`count` round trips, and as many images that are clean or damaged."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        trials = Trials(Path(folder))
        shares: dict[str, tuple[Callable[[Random], str], float]] = {
            "Round trips": (trials.round_trip, 1),
            "Clean images": (trials.clean, 0.3),
            "Damaged pixels": (trials.damaged_pixels, 0.3),
            "Damaged files": (trials.damaged_file, 0.4),
        }
        return {
            name: Counter(trial(np.random.default_rng([kind, seed])) for seed in range(round(count * share)))
            for kind, (name, (trial, share)) in enumerate(shares.items())
        }


@click.command(help=__doc__)
@click.option("--count", default=10_000)
def main(count: int) -> None:
    found = outcomes(count)
    table(["Trial", "Exact", "Refused"], ([name, seen["exact"], seen["refused"]] for name, seen in found.items()))


if __name__ == "__main__":
    main()
