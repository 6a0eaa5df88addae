"""GANash's Table II at 360×360: LSB, SteganoGAN's published weights, the paper's GANash and our default.

With only --lenna it takes about a minute, and gives all the times. SteganoGAN needs reedsolo 0.3 and we need a later
one, so its row is made apart, with --steganogan, where it is installed as `benchmarks.steganogan_pairs` says.
"""

import copy
import string
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import click
import numpy as np

import ganash_tf
from benchmarks import steganogan_pairs
from benchmarks.tools import STEGO, command_cost, mean_and_least, square, table
from ganash_tf.carriers.learned import codec
from ganash_tf.carriers.learned.layout import body_slots
from ganash_tf.carriers.learned.model import DENSE_MODELS, DenseModel
from ganash_tf.carriers.pixels import codec as pixel_codec
from ganash_tf.envelope.frame import Message
from ganash_tf.gan.model import MODELS
from pipelines.data.datasets import all_image_files
from pipelines.io import images
from pipelines.io.images import Picture, Pixels
from pipelines.measure import metrics

PIXELS = 360 * 360
_TEXT_BYTES = 100  # SteganoGAN spends 250 of every 255 bytes on parity, and needs many copies.


class Method(Protocol):
    def message(self, cover: Pixels, random: np.random.Generator) -> bytes: ...

    def hide(self, cover: Pixels, message: bytes) -> Pixels: ...

    def find(self, stego: Pixels) -> bytes | None: ...

    def wrong_share(self, stego: Pixels, message: bytes) -> float:
        """Of the bits as they are read, before error correction."""


class Lsb:
    """Replaces each sample's lowest bit. It has no header and no checks."""

    def message(self, cover: Pixels, random: np.random.Generator) -> bytes:
        return random.bytes(cover.size // 8)

    def hide(self, cover: Pixels, message: bytes) -> Pixels:
        return cover & np.uint8(254) | np.unpackbits(np.frombuffer(message, np.uint8)).reshape(cover.shape)

    def find(self, stego: Pixels) -> bytes:
        return np.packbits(stego & 1).tobytes()

    def wrong_share(self, stego: Pixels, message: bytes) -> float:
        return float(np.mean(self.hide(stego, message) != stego))


class SteganoGan:
    def message(self, cover: Pixels, random: np.random.Generator) -> bytes:
        return "".join(random.choice(list(string.ascii_letters), _TEXT_BYTES)).encode()

    def hide(self, cover: Pixels, message: bytes) -> Pixels:
        return steganogan_pairs.hide(cover, message.decode())

    def find(self, stego: Pixels) -> bytes:
        return (steganogan_pairs.find(stego) or "").encode()

    def wrong_share(self, stego: Pixels, message: bytes) -> float:
        return steganogan_pairs.wrong_share(stego, message.decode())


@dataclass(frozen=True)
class Learned:
    model: DenseModel
    bits: float | None = None  # For each pixel. None fills the cover.

    def message(self, cover: Pixels, random: np.random.Generator) -> bytes:
        return random.bytes(int(self.bits * PIXELS / 8) if self.bits else codec.capacity(self.model, Picture(cover)))

    def hide(self, cover: Pixels, message: bytes) -> Pixels:
        return codec.embed(self.model, Picture(cover), Message(message), None, salt=message[:16]).pixels

    def find(self, stego: Pixels) -> bytes | None:
        found = codec.extract(self.model, Picture(stego), None)
        return found.content if found else None

    def wrong_share(self, stego: Pixels, message: bytes) -> float:
        opened = codec.open_header(self.model, Picture(stego), None)
        assert opened
        header, keys = opened
        slots = body_slots(header, self.model.depth, keys)
        logits = self.model.logits(stego[: header.rows, : header.columns])
        slots.write(next(slots.readings(logits, header.length)), signs := np.zeros_like(logits))
        return np.count_nonzero(signs * logits < 0) / slots.count


@dataclass(frozen=True)
class Default:
    bits: float
    balanced: bool = True  # Without it, fixed costs alone place the changes.

    def message(self, cover: Pixels, random: np.random.Generator) -> bytes:
        return random.bytes(int(self.bits * PIXELS / 8))

    def hide(self, cover: Pixels, message: bytes) -> Pixels:
        model = MODELS.select().writer(picture := Picture(cover))
        return pixel_codec.embed(model, picture, Message(message), None, message[:16], balanced=self.balanced).pixels

    def find(self, stego: Pixels) -> bytes:
        return ganash_tf.decode(stego)

    def wrong_share(self, stego: Pixels, message: bytes) -> float:
        return 0.0  # It has no error correction, so a wrong bit shows as a message that is not exact.


def methods(printed: Path | None) -> dict[str, Method]:
    (shipped,) = DENSE_MODELS.select().models
    unrefined = copy.copy(shipped)
    unrefined.can_refine = False
    found: dict[str, Method] = {"LSB": Lsb()}
    if printed:
        found["`table-1`, full"] = Learned(DENSE_MODELS.select(printed).models[0])
    return found | {
        "`paper`, 2 bits": Learned(shipped, 2),
        "`paper`, 3 bits": Learned(shipped, 3),
        "`paper`, 3 bits, no refinement": Learned(unrefined, 3),
        "Default, 3 bits": Default(3),
        "Default, 1 bit": Default(1),  # Its encoder is idle at much higher payloads.
        "Default, 1 bit, no network": Default(1, balanced=False),
    }


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(*arguments), time.perf_counter() - started


def measure(method: Method, cover: Pixels, random: np.random.Generator) -> dict[str, float] | None:
    """None if the method refuses the cover."""
    try:
        message = method.message(cover, random)
        stego, hiding = timed(method.hide, cover, message)
    except ganash_tf.StegoError:
        return None
    found, finding = timed(method.find, stego)
    change = metrics.difference(cover, stego)
    recovery = {
        "bits": 8 * len(message) / PIXELS,
        "exact": found == message,
        "wrong": method.wrong_share(stego, message),
    }
    quality = {"mse": change.mse, "psnr": change.psnr, "ssim": change.ssim, "correlation": change.correlation}
    return recovery | quality | {"hiding": hiding, "finding": finding}


def row(method: Method, covers: list[Pixels], *, times: bool) -> list[object]:
    """Means over the covers that the method accepts."""
    random = np.random.default_rng(0)
    results = [result for cover in covers if (result := measure(method, cover, random))]
    if not results:
        return ["Refused"]
    columns = {name: [result[name] for result in results] for name in results[0]}
    mean = {name: np.mean(values) for name, values in columns.items()}
    cells: list[object] = [f"{mean['bits']:.3g}", f"{mean['wrong']:.1%}", f"{sum(columns['exact'])} of {len(covers)}"]
    cells += [
        f"{mean['mse']:.3g}",
        mean_and_least(columns["psnr"]),
        f"{mean['ssim']:.4f}",
        f"{mean['correlation']:.5f}",
    ]
    return cells + [f"{np.median(columns[name]):.3g} s" for name in ("hiding", "finding") if times]


def command_times(cover: Pixels, bits: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        image, message, stego = (Path(folder, name) for name in ("cover.png", "message", "stego.png"))
        images.save(Picture(cover), image)
        message.write_bytes(np.random.default_rng(0).bytes(bits * PIXELS // 8))
        hiding = command_cost(
            STEGO, "encode", "--image", image, "--file", message, "--model", "paper", "-o", stego, "--force"
        )
        return [bits, hiding, command_cost(STEGO, "decode", stego, "-o", Path(folder, "found"), "--force")]


@click.command(help=__doc__)
@click.option("--lenna", metavar="IMAGE")
@click.option("--validation", multiple=True, metavar="DATA")
@click.option("--table-1", "printed", type=click.Path(path_type=Path), metavar="RUN", help="A run of that preset.")
@click.option("--only", default="", metavar="TEXT", help="Take only the methods whose names hold this.")
@click.option("--steganogan", is_flag=True, help="Measure SteganoGAN alone.")
def main(lenna: str | None, validation: tuple[str, ...], printed: Path | None, only: str, steganogan: bool) -> None:
    offered: dict[str, Method] = {"SteganoGAN": SteganoGan()} if steganogan else methods(printed)
    chosen = {name: method for name, method in offered.items() if only in name}
    header = ["Method", "Net bits per pixel", "Wrong bits", "Exact", "MSE", "PSNR", "SSIM", "Correlation"]
    if lenna:
        cover = square(images.load(lenna).pixels)
        rows = ([name, *row(method, 3 * [cover], times=True)] for name, method in chosen.items())
        table([*header, "Encode", "Decode"], rows)
        if not steganogan:
            table(["Bits per pixel", "`encode --model paper`", "`decode`"], (command_times(cover, n) for n in (2, 3)))
    if validation:
        covers = [square(images.with_channels(images.load(file).pixels, 3)) for file in all_image_files(validation)]
        table(header, ([name, *row(method, covers, times=False)] for name, method in chosen.items()))


if __name__ == "__main__":
    main()
