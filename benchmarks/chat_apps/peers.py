"""Other watermarkers through the same channels: `python -m benchmarks.chat_apps.peers PHOTO...`.

Run it in an environment of its own with blind-watermark, invisible-watermark and onnxruntime. None of them finds its
mark at another size, so each is given what arrives enlarged to the cover's size again, and the message's length.
"""

import math
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from benchmarks.chat_apps import channels

Array = Any  # Pixels are in OpenCV's order: blue, green, red.
Tool = tuple[Callable[[Array, Array], Array], Callable[[Array, int], Array]]


def _blind() -> Tool:
    from blind_watermark import WaterMark, bw_notes

    bw_notes.close()

    def embed(pixels: Array, bits: Array) -> Array:
        mark = WaterMark()
        mark.read_img(img=pixels)
        mark.read_wm(bits.astype(bool), mode="bit")
        return np.rint(mark.embed()).astype(np.uint8)

    return embed, lambda pixels, count: WaterMark().extract(embed_img=pixels, wm_shape=count, mode="bit")


def _invisible(method: str) -> Tool:
    from imwatermark import WatermarkDecoder, WatermarkEncoder

    if method == "rivaGan":
        WatermarkEncoder.loadModel()

    def embed(pixels: Array, bits: Array) -> Array:
        encoder = WatermarkEncoder()
        encoder.set_watermark("bits", bits)
        return encoder.encode(pixels, method)

    return embed, lambda pixels, count: WatermarkDecoder("bits", count).decode(pixels, method)


def row(name: str, tool: Tool, size: int, paths: list[str]) -> list[str]:
    ways = channels.FOR_ALL | channels.FOR_SHORT
    (embed, extract), decibels, exact = tool, [], dict.fromkeys(ways, 0)
    for number, path in enumerate(paths):
        cover = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))[..., ::-1].copy()
        bits = np.random.default_rng(number).integers(2, size=8 * size)
        stego = embed(cover.copy(), bits)
        decibels.append(10 * math.log10(255**2 / np.mean((stego - cover.astype(float)) ** 2)))
        photo = Image.fromarray(stego[..., ::-1])
        for channel, trip in channels.trips(number, ways).items():
            arrived = ways[channel](photo, trip).convert("RGB").resize(photo.size, Image.Resampling.LANCZOS)
            exact[channel] += np.array_equal(extract(np.asarray(arrived)[..., ::-1].copy(), len(bits)), bits)
    return [name, str(size), f"{statistics.fmean(decibels):.1f}", *(f"{hits}/{len(paths)}" for hits in exact.values())]


def main(paths: list[str]) -> None:
    header = ["Tool", "Bytes", "PSNR", *channels.FOR_ALL, *channels.FOR_SHORT]
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for name, tool, size, photos in (
        ("dwtDctSvd", _invisible("dwtDctSvd"), 64, paths),
        ("blind-watermark", _blind(), 64, paths),
        ("RivaGAN", _invisible("rivaGan"), 4, paths[:2]),  # It holds no more, and takes over a minute a photo.
    ):
        print("| " + " | ".join(row(name, tool, size, photos)) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
