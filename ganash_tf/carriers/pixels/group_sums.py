"""Writing symbols into pixels, and reading them back.

The decoder gives each pixel a value of `depth` bits, and symbol = (sum of the values in a group) mod 2^depth.
Changing any one pixel of the group can set the symbol, so the encoder proposes a change for each, and the one with the
least cost is made: cost = |change|² / (local activity + 4). At full capacity a group is one pixel.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ganash_tf.coding.symbols import Symbols
from ganash_tf.gan.model import UNSURE, Model, windows_at
from pipelines.data.keyed_order import Positions
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores

_PIXELS_AT_ONCE = 8192  # Keeps the networks' activations in the processor's cache.
_REPAIR_ROUNDS = 24
_FLAT_ACTIVITY = 4  # Keeps a change in a flat area from costing infinitely much.


@dataclass(frozen=True)
class Part:
    groups: Positions  # (symbols, pixels per group)
    symbols: Symbols


class Reader:
    """Reads symbols from pixels.

    A `strict` reader is for checking a new stego. It flips a bit of any symbol whose logits are so near zero that
    another processor might read it differently, so that the writer takes it for wrong and tries again.
    """

    def __init__(self, model: Model, pixels: Pixels, *, strict: bool = False) -> None:
        self._model, self._strict = model, strict
        self._flat = pixels.reshape(-1, model.channels)
        self._plane = None if model.recipe.sparse else model.read_image(pixels).reshape(-1)

    def pixel_symbols(self, positions: Positions) -> Symbols:
        if self._plane is not None:
            return self._plane.take(positions)
        return self._model.read_pixels(self._flat.take(positions.ravel(), axis=0)).reshape(positions.shape)

    def read(self, groups: Positions) -> Symbols:
        symbols = np.empty(len(groups), np.uint8)

        def read_chunk(chunk: slice) -> None:
            held = self.pixel_symbols(groups[chunk])
            symbols[chunk] = held.sum(axis=1, dtype=np.uint8) % 2**self._model.depth
            if self._strict:
                symbols[chunk] ^= (held >= UNSURE).any(axis=1)

        map_on_all_cores(read_chunk, _chunks(groups))
        return symbols


def write(model: Model, cover: Pixels, parts: Sequence[Part], seed: bytes) -> Pixels:
    """A copy of the cover that holds these symbols. A poor model may get some wrong, so the caller must check."""
    writer = _Writer(model, cover, seed)
    for part in parts:
        writer.write(part)
    return writer.stego


def _noise(seed: bytes, shape: tuple[int, ...]) -> Symbols:
    """Pseudo-random bytes from SHAKE-256. An ordinary generator's output would reveal the seed, which is a key."""
    return np.frombuffer(hashlib.shake_256(b"noise" + seed).digest(math.prod(shape)), np.uint8).reshape(shape)


def _chunks(groups: Positions) -> list[slice]:
    size = max(_PIXELS_AT_ONCE // groups.shape[1], 1)
    return [slice(start, start + size) for start in range(0, len(groups), size)]


class _Writer:
    def __init__(self, model: Model, cover: Pixels, seed: bytes) -> None:
        self._model, self._cover, self._seed = model, cover, seed
        self.stego = cover.copy()
        self._flat_cover, self._flat_stego = (image.reshape(-1, model.channels) for image in (cover, self.stego))
        self._cover_reader, self._checker = Reader(model, cover), Reader(model, self.stego, strict=True)
        self._hopeless = False

    def write(self, part: Part) -> None:
        def write_chunk(chunk: slice) -> None:
            if not self._hopeless and not self._write_checked(part.groups[chunk], part.symbols[chunk]):
                self._hopeless = True

        map_on_all_cores(write_chunk, _chunks(part.groups))

    def _write_checked(self, groups: Positions, symbols: Symbols) -> bool:
        """Embed, read back, and redo the wrong symbols from a slightly altered cover. False if many stay wrong."""
        count = len(groups)
        for attempt in range(_REPAIR_ROUNDS):
            self._embed(groups, symbols, attempt)
            wrong = self._checker.read(groups) != symbols
            if not wrong.any():
                return True
            groups, symbols = groups[wrong], symbols[wrong]
            self._flat_stego[groups] = self._flat_cover[groups]
        # A few are left to the parity bytes.
        return len(groups) <= 2 + count // 100

    def _embed(self, groups: Positions, symbols: Symbols, attempt: int) -> None:
        count, size = groups.shape
        windows = windows_at(self._cover, groups.ravel(), radius=1)
        if size == 1:
            self._flat_stego[groups[:, 0]] = self._model.embed_pixels(self._nudged(windows, attempt), symbols)
            return
        held = self._cover_reader.pixel_symbols(groups)
        wanted = (held + (symbols - held.sum(axis=1, dtype=np.uint8))[:, None]) % 2**self._model.depth
        proposals = self._model.embed_pixels(self._nudged(windows, attempt), wanted.ravel())
        change = proposals.astype(np.float32) - windows[:, 1, 1]
        costs = np.einsum("pc,pc->p", change, change) / (_activity(windows) + _FLAT_ACTIVITY)
        if attempt:  # The cheapest proposal was wrong, and may be again.
            costs = (costs + 0.01) * (_noise(self._seed + bytes([attempt]), costs.shape) + 1.0) ** 2
        chosen = np.arange(count) * size + costs.reshape(count, size).argmin(axis=1)
        self._flat_stego[groups.ravel()[chosen]] = proposals[chosen]

    def _nudged(self, windows: Pixels, attempt: int) -> Pixels:
        """The windows for a retry. Most failures are at 0 or 255, so samples move inward; later tries add noise."""
        if not attempt:
            return windows
        inset = min(attempt, 2)
        jitter = (_noise(self._seed + bytes([attempt]), windows.shape) % 3).astype(np.int16) - 1 if attempt > 2 else 0
        return np.clip(windows.astype(np.int16) + jitter, inset, 255 - inset).astype(np.uint8)


def _activity(windows: Pixels) -> NDArray[np.int16]:
    """Local variation in the calmer direction: along a clean edge, a change shows as much as in a flat area."""
    green = np.ascontiguousarray(windows[..., windows.shape[-1] // 2].transpose(1, 2, 0), np.int16)
    down, across = (np.abs(np.diff(green, axis=axis)).sum(axis=(0, 1), dtype=np.int16) for axis in (0, 1))
    return np.minimum(down, across)
