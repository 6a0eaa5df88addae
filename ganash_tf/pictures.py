"""`hide` and `reveal`: a picture inside another, in its own proportions."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ganash_tf import channels
from ganash_tf.baluja import label as labels
from ganash_tf.baluja import visible
from ganash_tf.baluja.label import GREY, KNOWN_FLAGS, TRANSPOSED, Label
from ganash_tf.baluja.model import FINGERPRINT_BIT, MODELS, Model
from ganash_tf.baluja.recipes import BLOCK
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_message, holds_picture
from pipelines.errors import NoMessageError, StegoError, check_paths, needs_upgrade
from pipelines.io import images
from pipelines.io.files import StrPath, write_bytes
from pipelines.io.images import ImageSource, Picture, Pixels
from pipelines.measure import metrics
from pipelines.terminal import notices

# Below this a secret is barely recognisable, as it is from an untrained model.
_LEAST_SECRET_PSNR = 15.0


@dataclass(frozen=True)
class Hidden:
    """The stego image, and the picture that `reveal` will give. `secret_psnr` is against the secret at that size."""

    stego: Pixels
    revealed: Pixels
    cover_psnr: float
    secret_psnr: float


def hide(
    image: ImageSource,
    secret: ImageSource,
    output: StrPath | None = None,
    *,
    model: StrPath | None = None,
    force: bool = False,
) -> Hidden:
    """Hide a picture in a cover; with `output`, also write the PNG. This is lossy and not encrypted."""
    check_paths(output=output, model=model)
    if output is not None:
        images.check_png_output(output, force=force, inputs=(image, secret))
    given = InputImage(image)
    cover, hidden = given.upright, images.load(secret)
    chosen, area = channels.writer_for(MODELS.select(model), visible.packed(cover))
    filled, label, fitted = embed(chosen, area, hidden)
    revealed = _extract(chosen, filled, label)
    secret_psnr = metrics.psnr(fitted, revealed)
    if secret_psnr < _LEAST_SECRET_PSNR and model is not None:
        raise StegoError(
            f"{model} returns the secret at only {secret_psnr:.1f} dB, so nothing was written. Train it longer."
        )
    stego = visible.unpacked(cover, channels.like(cover, filled))
    if output is not None:
        write_bytes(output, images.to_checked_png(stego), replace=force)

    cover.announce_changes()
    hidden.announce_changes()
    _warn_of_earlier_content(given)
    if fitted.shape[:2] != hidden.pixels.shape[:2]:
        room = "the cover's visible part" if visible.has_gaps(cover) else "the cover"
        notices.warning("The secret is larger than %s, so it was scaled down to %dx%d.", room, *fitted.shape[1::-1])
    if area.channels == 1 and images.without_idle_colour(hidden.pixels).shape[2] == 3:
        notices.warning("The cover is grey, so the secret will come back grey. A colour cover keeps its colours.")
    notices.warning("This is lossy and not encrypted. For an exact or private copy, use `stego encode --file`.")
    return Hidden(stego.to_array(), Picture(revealed).to_array(), metrics.psnr(cover.pixels, stego.pixels), secret_psnr)


def reveal(
    image: ImageSource, output: StrPath | None = None, *, model: StrPath | None = None, force: bool = False
) -> Pixels:
    """Return the picture that `hide` put into an image; with `output`, also write it as a PNG."""
    check_paths(output=output, model=model)
    if output is not None:
        images.check_png_output(output, force=force, inputs=(image,))
    secret = Picture(_find_secret(InputImage(image), model))
    if output is not None:
        images.save(secret, output, replace=force)
    return secret.to_array()


def embed(model: Model, cover: Picture, secret: Picture) -> tuple[Picture, Label, Pixels]:
    """The stego picture, its label, and the secret at the size that was hidden."""
    labels.check_room(cover)
    height, width = cover.pixels.shape[:2]
    kept_channels = min(secret.channels, cover.channels)
    fitted, transposed = _fit(images.with_channels(images.flattened(secret), kept_channels), height, width)
    laid = images.with_channels(fitted.swapaxes(0, 1) if transposed else fitted, cover.channels)
    label = Label(model.id, GREY * (kept_channels == 1) | TRANSPOSED * transposed, *laid.shape[:2])
    if laid.shape != cover.pixels.shape:
        laid = np.pad(laid, ((0, height - label.height), (0, width - label.width), (0, 0)), mode="edge")
    stego = replace(cover, pixels=model.hide(cover.pixels, laid))
    labels.write(stego, label)
    return stego, label, fitted


def _fit(secret: Pixels, height: int, width: int) -> tuple[Pixels, bool]:
    """The secret, scaled down if it does not fit, and whether to transpose it because that keeps more pixels."""
    rows, columns = secret.shape[:2]
    upright, sideways = min(height / rows, width / columns, 1), min(width / rows, height / columns, 1)
    scale = max(upright, sideways)
    if scale < 1:
        size = max(round(columns * scale), 1), max(round(rows * scale), 1)
        secret = images.from_pillow(images.to_pillow(secret).resize(size, Image.Resampling.LANCZOS))
    return secret, sideways > upright


def _warn_of_earlier_content(cover: InputImage) -> None:
    name = cover.stored.name
    if holds_message(cover):
        notices.warning("%s already holds a message, which the output loses.", name)
    if holds_picture(cover):
        remains = visible.has_gaps(cover.stored) and labels.read(cover.stored)
        where = ", except under its fully transparent pixels" if remains else ""
        notices.warning("%s already holds a hidden picture, which the output loses%s.", name, where)


def _find_secret(image: InputImage, run: StrPath | None) -> Pixels:
    models, stego, other_models = MODELS.select(run), image.stored, set()
    areas = (area for picture in image.views() for area in visible.areas(picture))
    for model, view in itertools.chain.from_iterable(map(models.readers, areas)):
        label = labels.read(view)
        if label is None:
            continue
        if label.model != model.id:  # As for a grey stego stored as RGB, whose label a colour model sees too.
            other_models.add(label.model)
            continue
        if label.flags & ~KNOWN_FLAGS:
            raise needs_upgrade()
        if not (0 < label.height <= len(view.pixels) and 0 < label.width <= view.pixels.shape[1]):
            continue
        if labels.checksum(view) != label.checksum:
            notices.warning("%s was edited after hiding, so parts of the picture are damaged.", stego.name)
        return _extract(model, view, label)
    if not other_models:
        if holds_message(image):
            raise NoMessageError(f"No hidden picture in {stego.name}, but a message: use `stego decode`.")
        raise NoMessageError(
            f"No hidden picture in {stego.name}: it is clean, or was resized, cropped or re-compressed. "
            "For a message with a password, use `stego decode`."
        )
    if run is not None:
        raise StegoError(f"{stego.name} was not made with {run}. Pass the run that hid it, or no --model.")
    if max(other_models) & FINGERPRINT_BIT:
        raise StegoError(f"{stego.name} was made with a trained run. Pass that run with --model.")
    raise needs_upgrade()


def _extract(model: Model, stego: Picture, label: Label) -> Pixels:
    # The network sees only `radius` pixels around each one, so only the corner with the secret is needed.
    rows, columns = (size + -size % BLOCK + model.recipe.radius for size in (label.height, label.width))
    secret = model.reveal(stego.pixels[:rows, :columns])[: label.height, : label.width]
    secret = images.with_channels(secret, 1) if label.flags & GREY else secret
    return np.ascontiguousarray(secret.swapaxes(0, 1) if label.flags & TRANSPOSED else secret)
