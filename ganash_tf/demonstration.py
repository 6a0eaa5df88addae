"""`stego demo`: hide a message in a sample photo, send it through a stand-in for a chat app, and look for it."""

import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from ganash_tf.messages import capacity, decode, encode
from pipelines.data.samples import sample_photo
from pipelines.errors import NoMessageError, StegoError, wrong_type
from pipelines.io import images
from pipelines.io.files import StrPath, check_output, write_bytes
from pipelines.io.images import Pixels
from pipelines.measure import metrics, storyboard
from pipelines.measure.storyboard import Entry, Listing, Panel, Story
from pipelines.terminal import notices

MESSAGE = "Meet me at the usual café at nine. Bring the map."
_PASSWORD = "correct horse"
_CHAT_WIDTH, _CHAT_QUALITY = 480, 60
_LSB_BYTES = 10_000
_FILES = ("cover.png", "stego.png", "robust.png", "received.jpg", "password.png", "lsb.png", "demo.png")


class Verdict(Protocol):
    """What is needed here of `glsnet_tf.Verdict`, which this package may not import."""

    @property
    def stego(self) -> bool | None: ...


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
    chat_app: str  # What the stand-in does to a photo.
    received: str | None  # What was read from the robust stego after that, if anything.
    flagged: dict[str, bool]  # By file name. It is empty without `detect`.


def demo(
    folder: StrPath = "stego-demo",
    *,
    force: bool = False,
    detect: Callable[[list[Path]], Sequence[Verdict]] | None = None,
) -> Demonstration:
    """Write a cover and its stegos into `folder`, and draw the results in `demo.png`.

    With `detect=glsnet_tf.detect`, as `stego demo` calls it, the picture also shows which of them are flagged.
    """
    paths = _output_paths(folder, force)
    cover_path, stego_path, robust_path, received_path, password_path, lsb_path, picture_path = paths
    cover = sample_photo()
    images.save(images.load(cover), cover_path, replace=force)

    with _without_notices():
        started = time.perf_counter()
        stego = encode(cover_path, MESSAGE, stego_path, force=force)
        encoded = time.perf_counter()
        recovered = decode(stego_path).decode()
        times = encoded - started, time.perf_counter() - encoded
        robust = encode(cover_path, MESSAGE, robust_path, robust=True, force=force)
        encode(cover_path, MESSAGE, password_path, password=_PASSWORD, force=force)
    images.save(images.load(_with_plain_lsb(cover)), lsb_path, replace=force)

    write_bytes(received_path, _through_chat_app(robust), replace=force)
    received = _message_in(received_path)
    received_without_robust = _message_in(images.from_bytes(_through_chat_app(stego), "the copy").pixels)

    suspects = {
        cover_path: "is the untouched photo.",
        lsb_path: f"has {_LSB_BYTES // 1000} kB in its lowest bits,\nas simple tools put it there.",
        stego_path: "has no password,\nso anyone can read the message.",
        received_path: "has no password either.",
        password_path: "has the same\nmessage, with a password.",
    }
    verdicts = zip(suspects, detect(list(suspects)), strict=True) if detect else ()
    flagged = {path: bool(verdict.stego) for path, verdict in verdicts}

    result = Demonstration(
        recovered,
        capacity(cover),
        metrics.psnr(cover, stego),
        int((cover != stego).any(axis=2).sum()),
        cover[..., 0].size,
        *times,
        stego_path,
        picture_path,
        f"shrunk to {_CHAT_WIDTH} pixels, JPEG quality {_CHAT_QUALITY}",
        received,
        {path.name: is_flagged for path, is_flagged in flagged.items()},
    )
    columns: list[Story | Listing] = [
        _hiding_story(result, cover, stego),
        _chat_story(result, cover, robust, images.load(received_path).pixels, received_without_robust),
    ]
    if flagged:
        entries = [_entry(path, suspects[path], flagged[path], is_clean=path == cover_path) for path in flagged]
        columns.append(Listing("3  Detect", entries, "An image that is not flagged may still hide something."))
    storyboard.draw(columns, picture_path, replace=force)
    return result


def _output_paths(folder: StrPath, force: bool) -> list[Path]:
    if not isinstance(folder, str | os.PathLike):
        raise wrong_type("folder", folder, "a path")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StegoError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    paths = [Path(folder, name) for name in _FILES]
    for path in paths:
        check_output(path, force=force)
    return paths


@contextmanager
def _without_notices() -> Iterator[None]:
    """They advise a sender, and would only distract here."""
    was_disabled, notices.disabled = notices.disabled, True
    try:
        yield
    finally:
        notices.disabled = was_disabled


def _with_plain_lsb(cover: Pixels) -> Pixels:
    """The cover with random bits, as of an encrypted file, in the lowest bit of its first samples."""
    stego = cover.copy()
    samples = stego.reshape(-1)[: 8 * _LSB_BYTES]
    samples[:] = samples & 0xFE | np.random.default_rng(0).integers(2, size=samples.size, dtype=np.uint8)
    return stego


def _through_chat_app(pixels: Pixels) -> bytes:
    """The JPEG that arrives. Its size, resampler and quality are none of those that `encode` tries its mark in."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_CHAT_WIDTH, _CHAT_WIDTH), Image.Resampling.LANCZOS)
    image.save(file, "JPEG", quality=_CHAT_QUALITY)
    return file.getvalue()


def _message_in(image: images.ImageSource) -> str | None:
    try:
        return decode(image).decode()
    except NoMessageError:
        return None


def _hiding_story(result: Demonstration, cover: Pixels, stego: Pixels) -> Story:
    changed = f"Where it is: {result.changed_pixels} of {result.pixels:,} pixels changed, PSNR {result.psnr:.0f} dB"
    return Story(
        "1  Hide",
        Panel(stego, f"stego.png, with {len(MESSAGE.encode())} bytes hidden in it", _reading(result.recovered)),
        Panel(storyboard.with_changes_marked(cover, stego), changed),
    )


def _chat_story(result: Demonstration, cover: Pixels, robust: Pixels, arrived: Pixels, without: str | None) -> Story:
    gain = 20
    mark = np.clip(128 + gain * (robust - cover.astype(float)).mean(axis=2, keepdims=True), 0, 255).astype(np.uint8)
    margins = (np.subtract(cover.shape, arrived.shape) // 2)[:, None].repeat(2, axis=1)
    to_scale = np.pad(arrived, margins, constant_values=232)
    outcome = "is lost" if without is None else "arrives too"
    return Story(
        "2  Survive a simulated chat app",
        Panel(to_scale, f"received.jpg, {result.chat_app}", _reading(result.received)),
        Panel(mark, f"The --robust mark × {gain}, PSNR {metrics.psnr(cover, robust):.0f} dB"),
        f"Without --robust, the message {outcome}.",
    )


def _reading(message: str | None) -> str:
    return "No message could be read." if message is None else f"“{message}”"


def _entry(path: Path, content: str, is_flagged: bool, *, is_clean: bool) -> Entry:
    verdict = ("Not flagged", "A false alarm") if is_clean else ("Missed", "Found")
    return Entry(images.load(path).pixels, verdict[is_flagged], is_flagged != is_clean, f"{path.name} {content}")
