"""A secret into a cover's pixels and out again: its size, its label, and the dither that encrypts it."""

import os
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ganash_tf.baluja import label as labels
from ganash_tf.baluja.label import GREY, TRANSPOSED, Label
from ganash_tf.baluja.model import Model, make_dither, with_blank_levels
from ganash_tf.baluja.recipes import BLOCK
from ganash_tf.envelope.keys import SALT_BYTES, Keys, derive
from pipelines.errors import StegoError
from pipelines.io import images
from pipelines.io.images import Picture, Pixels
from pipelines.measure import metrics

_PATCHES, _PATCH_SIDE = 24, 32  # A large secret's quality is estimated from a grid of 24×24 patches.
_LEAST_PIXELS_TO_ESTIMATE = 5_000_000


@dataclass(frozen=True)
class Hiding:
    """A picture that holds a secret, with all that reading it takes."""

    model: Model
    stego: Picture
    label: Label
    keys: Keys | None = None

    def reveal(self) -> Pixels:
        rows, columns = _corner(self.label, self.model.recipe.reveal_radius)
        pixels = self.stego.pixels[:rows]
        secret = self.model.reveal(pixels[:, :columns], make_dither(pixels.shape, self.keys)[:, :columns])
        secret = self._in_own_channels(secret[: self.label.height, : self.label.width])
        return np.ascontiguousarray(self._turned(secret))

    def estimated_psnr(self, secret: Pixels) -> float:
        """Of what `reveal` gives, against the secret as it was hidden. A small secret's is exact."""
        margin = self.model.recipe.reveal_radius
        side, size = _PATCH_SIDE + 2 * margin, (self.label.height, self.label.width)
        if size[0] * size[1] < _LEAST_PIXELS_TO_ESTIMATE or min(size) < side:
            return metrics.psnr(secret, self.reveal())
        # Patches with their margins are put side by side, and revealed as one small image.
        starts = (np.linspace(0, length - side, _PATCHES, dtype=int) // BLOCK * BLOCK for length in size)
        patches = np.ix_(*(np.add.outer(start, np.arange(side)).ravel() for start in starts))
        pixels = self.stego.pixels
        found = self.model.reveal(pixels[patches], make_dither(pixels.shape, self.keys)[patches])
        is_inner = np.tile(np.pad(np.ones(_PATCH_SIDE, bool), margin), _PATCHES)
        inner = np.ix_(is_inner, is_inner)
        return metrics.psnr(self._turned(secret)[patches][inner], self._in_own_channels(found)[inner])

    def _in_own_channels(self, secret: Pixels) -> Pixels:
        return images.with_channels(secret, 1) if self.label.flags & GREY else secret

    def _turned(self, secret: Pixels) -> Pixels:
        return secret.swapaxes(0, 1) if self.label.flags & TRANSPOSED else secret


def embed(model: Model, cover: Picture, secret: Picture, password: bytes | None = None) -> tuple[Hiding, Pixels]:
    """The result, and the secret at the size that was hidden."""
    if password is not None and not model.recipe.uses_levels:
        raise StegoError(
            f"A run of the `{model.recipe.preset}` preset takes no password: its secret shows in its change. "
            "Use another model, or give no password and unset STEGO_PASSWORD."
        )
    labels.check_room(cover, salted=password is not None)
    salt = b"" if password is None else os.urandom(SALT_BYTES)
    keys = None if password is None else derive(salt, password)
    kept_channels = min(secret.channels, cover.channels)
    fitted, transposed = _fit(images.with_channels(images.flattened(secret), kept_channels), *cover.pixels.shape[:2])
    laid = images.with_channels(fitted.swapaxes(0, 1) if transposed else fitted, cover.channels)
    label = Label(model.id, GREY * (kept_channels == 1) | TRANSPOSED * transposed, *laid.shape[:2])
    stego = replace(cover, pixels=_filled(model, cover.pixels, laid, label, keys))
    labels.write(stego, label, keys, salt)
    return Hiding(model, stego, label, keys), fitted


def _filled(model: Model, cover: Pixels, secret: Pixels, label: Label, keys: Keys | None) -> Pixels:
    """The whole cover changes, however small the secret, so that no edge shows where it ends."""
    dither, recipe = make_dither(cover.shape, keys), model.recipe
    rows, columns = _corner(label, recipe.reveal_radius + recipe.hiding_radius)
    corner = np.s_[:rows, :columns] if recipe.uses_levels else np.s_[:, :]
    height, width = cover[corner].shape[:2]
    if secret.shape[:2] != (height, width):
        secret = np.pad(secret, ((0, height - label.height), (0, width - label.width), (0, 0)), mode="edge")
    hidden = model.hide(cover[corner], secret, dither[corner])
    if hidden.shape == cover.shape:
        return hidden
    stego = with_blank_levels(cover, dither)
    stego[corner] = hidden
    return stego


def _corner(label: Label, margin: int) -> tuple[int, int]:
    """The rows and columns of the secret's blocks, and of the `margin` around them that a network looks at."""
    return label.height + -label.height % BLOCK + margin, label.width + -label.width % BLOCK + margin


def _fit(secret: Pixels, height: int, width: int) -> tuple[Pixels, bool]:
    """The secret, scaled down if it does not fit, and whether to transpose it because that keeps more pixels."""
    rows, columns = secret.shape[:2]
    upright, sideways = min(height / rows, width / columns, 1), min(width / rows, height / columns, 1)
    scale = max(upright, sideways)
    if scale < 1:
        size = max(round(columns * scale), 1), max(round(rows * scale), 1)
        secret = images.from_pillow(images.to_pillow(secret).resize(size, Image.Resampling.LANCZOS))
    return secret, sideways > upright
