"""Random round trips, clean and damaged images, and damaged files: each must give the right result or a clear error."""

import io
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import click
import cv2
import numpy as np

import ganash_tf
import glsnet_tf
from benchmarks.tools import made_up_covers, table
from ganash_tf import carriers
from ganash_tf.carriers.protocol import InputImage
from pipelines.data.datasets import all_image_files
from pipelines.data.samples import sample_photo
from pipelines.io import images, jpeg
from pipelines.io.images import ImageSource
from pipelines.measure import metrics
from pipelines.terminal import notices

Random = np.random.Generator
# For each carrier: the output's suffix, `encode`'s keywords, the sides of small covers, and its share of the trials.
CARRIERS: dict[str, tuple[str, dict[str, Any], tuple[int, int], float]] = {
    "png": (".png", {}, (24, 72), 1),
    "jpeg": (".jpg", {}, (64, 160), 0.3),
    "paper": (".png", {"model": "paper"}, (80, 160), 0.05),
    "robust": (".jpg", {"robust": True}, (280, 360), 0.03),
    "hide": (".png", {}, (72, 128), 0.2),
}
OUTCOMES = ("exact", "warned", "refused", "not hidden")
_PASSWORD_SHARES = 0.02, 0.3  # In small covers, where Argon2id would take most of the time, and in photos.
_LEAST_SECRET_PSNR = 25
_LONGEST_MESSAGE = 50_000
_STEPS = np.array([1, 2, 128, 255], np.uint8)  # Added to a damaged sample, modulo 256.
_JPEG_SETTINGS = {
    cv2.IMWRITE_JPEG_QUALITY: list(range(50, 101)),
    cv2.IMWRITE_JPEG_PROGRESSIVE: [0, 1],
    cv2.IMWRITE_JPEG_RST_INTERVAL: [0, 0, 3],
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR: [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
}
_FORMATS = ("PNG", "PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")


class _NotHiddenError(Exception):
    """`encode` refused, as a carrier may where it cannot promise exact recovery."""


class Trials:
    """Each trial returns its outcome. A wrong result or an unexpected exception is raised.

    The covers are `photos`, as they are, or else small crops.
    """

    def __init__(self, folder: Path, carrier: str, photos: Sequence[Path] = ()) -> None:
        suffix, self._keywords, self._sides, _ = CARRIERS[carrier]
        self._carrier, self._photos, self._path = carrier, photos, folder / f"stego{suffix}"
        self._password_share = _PASSWORD_SHARES[bool(photos)]
        self._sources = [sample_photo(), *made_up_covers().values()]

    def round_trip(self, random: Random) -> str:
        if self._read(self._path, *self._write_stego(random)) != "exact":
            raise AssertionError("An untouched stego was refused.")
        return "exact"

    def clean(self, random: Random) -> str:
        return self._read(self._cover(random), None, None)

    def damaged_samples(self, random: Random) -> str:
        """Pixels or, for the JPEG carrier, coefficients."""
        message, password = self._write_stego(random)
        count = int(np.exp(random.uniform(0, 7)))
        if self._carrier == "jpeg":
            image = jpeg.read(self._path)
            coefficients = image.luma.coefficients.copy()
            coefficients.flat[random.integers(coefficients.size, size=count)] ^= 1
            self._path.write_bytes(jpeg.to_bytes(image.with_luma(coefficients.clip(-jpeg.LARGEST_AC))))
            return self._read(self._path, message, password)
        stego = images.load(self._path).to_array().copy()
        stego.flat[random.integers(stego.size, size=count)] += random.choice(_STEPS, count)
        return self._read(stego, message, password)

    def damaged_file(self, random: Random) -> str:
        message, password = self._write_stego(random)
        file = io.BytesIO(self._path.read_bytes())
        if self._carrier != "jpeg" and not self._photos:
            image, file = images.to_pillow(images.load(self._path).pixels), io.BytesIO()
            image.save(file, random.choice(_FORMATS), lossless=True, method=0, speed=10)
        content = np.frombuffer(file.getvalue(), np.uint8).copy()
        # Headers are short, and are where damage misleads most.
        places = random.integers(min(len(content), random.choice([40, 200, 700, 10**9])), size=random.integers(1, 6))
        content[places] = random.integers(256, size=len(places))
        self._path.write_bytes(content[: random.integers(len(content)) if random.random() < 0.2 else None].tobytes())
        if random.random() < 0.1:
            glsnet_tf.detect(self._path)
        return self._read(self._path, message, password)

    def _cover(self, random: Random) -> ImageSource:
        if self._photos:
            return self._photos[int(random.integers(len(self._photos)))]
        source = self._sources[random.choice([0, 0, 0, 0, 1, 2, 3, 4])]
        height, width = random.integers(*self._sides, 2)
        top, left = random.integers(360 - height), random.integers(360 - width)
        channels = 3 if self._carrier == "paper" else random.choice([1, 3, 3])  # That model refuses grey.
        cover = source[top : top + height, left : left + width, :channels]
        if self._path.suffix == ".png" and random.random() < 0.2:
            return np.dstack([cover, random.choice(np.array([0, 9, 255, 255], np.uint8), (height, width))])
        if self._path.suffix == ".jpg" and random.random() < 0.7:
            path = self._path.with_name("cover.jpg")
            settings = [number for key, values in _JPEG_SETTINGS.items() for number in (key, random.choice(values))]
            cv2.imwrite(str(path), cover[..., ::-1], list(map(int, settings)))
            return path
        return cover

    def _write_stego(self, random: Random) -> tuple[bytes, str | None]:
        cover, password = self._cover(random), "pässword" if random.random() < self._password_share else None
        self._path.unlink(missing_ok=True)
        try:
            return self._hide(cover, password, random), password
        except ganash_tf.StegoError as error:
            raise _NotHiddenError(str(error)) from error

    def _hide(self, cover: ImageSource, password: str | None, random: Random) -> bytes:
        """Writes the stego, and returns what it must give back."""
        room = carriers.choose(self._path, **self._keywords).carrier.capacity(InputImage(cover))
        size = round(min(room, _LONGEST_MESSAGE) * random.choice([0, 1, *random.random(6) ** 2]))
        message = random.integers(random.choice([2, 256]), size=size, dtype=np.uint8).tobytes()
        ganash_tf.encode(cover, message, self._path, password=password, **self._keywords)
        return message

    def _read(self, image: ImageSource, message: bytes | None, password: str | None) -> str:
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


class PictureTrials(Trials):
    """`hide` is lossy, so "exact" is the picture that the untouched stego gives. Any other needs a warning."""

    def _hide(self, cover: ImageSource, password: str | None, random: Random) -> bytes:
        height, width = random.integers(8, 360 if self._photos else 48, 2)
        secret = self._sources[0][-height:, -width:]
        ganash_tf.hide(cover, secret, self._path, password=password)
        found = np.atleast_3d(ganash_tf.reveal(self._path, password=password))
        if metrics.psnr(images.with_channels(secret, found.shape[2]), found) < _LEAST_SECRET_PSNR:
            raise AssertionError("The picture came back badly.")
        return found.tobytes()

    def _read(self, image: ImageSource, message: bytes | None, password: str | None) -> str:
        with mock.patch.object(notices, "warning") as warning:
            try:
                found = ganash_tf.reveal(image, password=password)
            except ganash_tf.StegoError:
                return "refused"
        if found.tobytes() == message:
            return "exact"
        if message is None or not any("damaged" in call.args[0] for call in warning.call_args_list):
            raise AssertionError("A wrong picture, with no warning.")
        return "warned"


def outcomes(count: int, carrier: str = "png", photos: Sequence[Path] = ()) -> dict[str, Counter[str]]:
    """`count` round trips, and as many images that are clean or damaged."""

    def outcome(trial: Callable[[Random], str], seed: list[int]) -> str:
        try:
            return trial(np.random.default_rng(seed))
        except _NotHiddenError as error:
            print(f"{carrier} {seed}: {error}", file=sys.stderr)
            return "not hidden"

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        trials = (PictureTrials if carrier == "hide" else Trials)(Path(folder), carrier, photos)
        shares: dict[str, tuple[Callable[[Random], str], float]] = {
            "Round trips": (trials.round_trip, 1),
            "Clean images": (trials.clean, 0.3),
            "Damaged samples": (trials.damaged_samples, 0.3),
            "Damaged files": (trials.damaged_file, 0.4),
        }
        return {
            name: Counter(outcome(trial, [kind, seed]) for seed in range(round(count * share)))
            for kind, (name, (trial, share)) in enumerate(shares.items())
        }


@click.command(help=__doc__)
@click.option("--carrier", "names", multiple=True, type=click.Choice(CARRIERS), default=tuple(CARRIERS))
@click.option("--count", default=10_000, help="Round trips in small PNGs. Slower carriers get a share of that.")
@click.option("--photos", multiple=True, metavar="DATA", help="Covers of ordinary size, in place of the small ones.")
@click.option("--photo-count", default=20, help="Round trips in those, for each carrier.")
def main(names: tuple[str, ...], count: int, photos: tuple[str, ...], photo_count: int) -> None:
    files = all_image_files(photos) if photos else []
    rows = (
        [name, trial, *(seen[outcome] for outcome in OUTCOMES)]
        for name in names
        for trial, seen in outcomes(photo_count if files else round(count * CARRIERS[name][3]), name, files).items()
    )
    table(["Carrier", "Trial", "Exact", "Damaged, with a warning", "Refused on reading", "Cover refused"], rows)


if __name__ == "__main__":
    main()
