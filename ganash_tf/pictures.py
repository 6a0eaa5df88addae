"""`hide` and `reveal`: a picture inside another, in its own proportions."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from ganash_tf import channels
from ganash_tf.baluja import codec, visible
from ganash_tf.baluja import label as labels
from ganash_tf.baluja.codec import Hiding
from ganash_tf.baluja.label import KNOWN_FLAGS
from ganash_tf.baluja.model import FINGERPRINT_BIT, MODELS
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_picture, holds_public_message
from ganash_tf.envelope.keys import derive, password_bytes
from pipelines import blas
from pipelines.errors import NoMessageError, StegoError, check_paths, needs_upgrade
from pipelines.io import images
from pipelines.io.files import StrPath, write_bytes
from pipelines.io.images import ImageSource, Picture, Pixels
from pipelines.measure import metrics
from pipelines.parallel import start_beside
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


@dataclass(frozen=True)
class Quality:
    """What `stego hide` prints. Of a secret over 5 megapixels, the PSNR is estimated from patches."""

    cover_psnr: float
    secret_psnr: float
    secret_width: int
    secret_height: int


@blas.one_thread()
def hide(
    image: ImageSource,
    secret: ImageSource,
    output: StrPath | None = None,
    *,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> Hidden:
    """Hide a picture in a cover; with `output`, also write the PNG. This is lossy.

    Without a password, anyone with this tool can see the picture.
    """
    job = _Job(image, secret, output, password, model, force)
    revealed = job.hiding.reveal()
    quality = job.finish(metrics.psnr(job.fitted, revealed))
    return Hidden(job.stego.to_array(), Picture(revealed).to_array(), quality.cover_psnr, quality.secret_psnr)


def hide_to_file(
    image: ImageSource,
    secret: ImageSource,
    output: StrPath,
    *,
    password: str | None,
    model: StrPath | None,
    force: bool,
) -> Quality:
    """As `hide`, but quicker, since a large secret is not revealed again in full."""
    job = _Job(image, secret, output, password, model, force)
    return job.finish(job.hiding.estimated_psnr(job.fitted))


@blas.one_thread()
def reveal(
    image: ImageSource,
    output: StrPath | None = None,
    *,
    password: str | None = None,
    model: StrPath | None = None,
    force: bool = False,
) -> Pixels:
    """Return the picture that `hide` put into an image; with `output`, also write it as a PNG.

    If the picture had a password, only its owner can read that file.
    """
    check_paths(output=output, model=model)
    if output is not None:
        images.check_png_output(output, force=force, inputs=(image,))
    hiding = _find(InputImage(image), password_bytes(password), model)
    secret = Picture(hiding.reveal())
    if output is not None:
        write_bytes(output, images.to_png(secret), private=hiding.keys is not None, replace=force)
    return secret.to_array()


class _Job:
    """A secret that has been hidden, but not yet judged or written."""

    def __init__(
        self,
        image: ImageSource,
        secret: ImageSource,
        output: StrPath | None,
        password: str | None,
        run: StrPath | None,
        force: bool,
    ) -> None:
        check_paths(output=output, model=run)
        if output is not None:
            images.check_png_output(output, force=force, inputs=(image, secret))
        self._output, self._run, self._force, key = output, run, force, password_bytes(password)
        self._given, wait_for_secret = InputImage(image), start_beside(functools.partial(images.load, secret))
        cover, self._secret = self._given.upright, wait_for_secret()
        chosen, area = channels.writer_for(MODELS.select(run), visible.packed(cover))
        self.hiding, self.fitted = codec.embed(chosen, area, self._secret, key)
        self.stego = visible.unpacked(cover, channels.like(cover, self.hiding.stego))
        # Each of these uses one core, so they go on while the secret is judged.
        self._wait_for_warnings = start_beside(lambda: list(self._warnings()))
        self._wait_for_file = start_beside(lambda: b"" if output is None else images.to_checked_png(self.stego))

    def finish(self, secret_psnr: float) -> Quality:
        if secret_psnr < _LEAST_SECRET_PSNR and self._run is not None:
            raise StegoError(
                f"{self._run} returns the secret at only {secret_psnr:.1f} dB, so nothing was written. Train it longer."
            )
        cover_psnr = metrics.psnr(self._given.upright.pixels, self.stego.pixels)
        warnings = self._wait_for_warnings()
        if self._output is not None:
            write_bytes(self._output, self._wait_for_file(), replace=self._force)
        for warning in warnings:
            notices.warning("%s", warning)
        return Quality(cover_psnr, secret_psnr, *self.fitted.shape[1::-1])

    def _warnings(self) -> Iterator[str]:
        given, cover, secret = self._given, self._given.stored, self._secret
        yield from cover.described_changes() + secret.described_changes()
        if holds_public_message(given, quick=True):
            yield f"{cover.name} already holds a message, which the output loses or may still give away."
        if holds_picture(given):
            remains = visible.has_gaps(cover) and labels.read(cover)
            where = ", except under its fully transparent pixels" if remains else ""
            yield f"{cover.name} already holds a hidden picture, which the output loses{where}."
        if (size := self.fitted.shape[:2]) != secret.pixels.shape[:2]:
            room = "the cover's visible part" if visible.has_gaps(cover) else "the cover"
            yield f"The secret is larger than {room}, so it was scaled down to {size[1]}x{size[0]}."
        if self.hiding.stego.channels == 1 and images.without_idle_colour(secret.pixels).shape[2] == 3:
            yield "The cover is grey, so the secret will come back grey. A colour cover keeps its colours."
        if self.hiding.keys is None:
            yield "This is lossy and not encrypted. Use --ask-password, or `encode --file` for an exact copy."


def _find(image: InputImage, password: bytes | None, run: StrPath | None) -> Hiding:
    name, other_models = image.name, set()
    for hiding in _labelled(image, password, run):
        label, view = hiding.label, hiding.stego
        if label.model != hiding.model.id:  # As for a grey stego stored as RGB, whose label a colour model sees too.
            other_models.add(label.model)
            continue
        if label.flags & ~KNOWN_FLAGS:
            raise needs_upgrade()
        if not (0 < label.height <= len(view.pixels) and 0 < label.width <= view.pixels.shape[1]):
            continue
        if password is not None and hiding.keys is None:
            notices.warning("The picture in %s has no password, so anyone could have written it.", name)
        if labels.checksum(view, hiding.keys) != label.checksum:
            notices.warning("%s was edited after hiding, so parts of the picture are damaged.", name)
        return hiding
    if not other_models:
        if holds_public_message(image):
            raise NoMessageError(f"No hidden picture in {name}, but a message: use `stego decode`.")
        cause = "it may need a password" if password is None else "the password may be wrong"
        raise NoMessageError(
            f"No hidden picture in {name}: {cause}, or it was resized, cropped or re-compressed. "
            "For a message with a password, use `stego decode`."
        )
    if run is not None:
        raise StegoError(f"{name} was not made with {run}. Pass the run that hid it, or no --model.")
    if max(other_models) & FINGERPRINT_BIT:
        raise StegoError(f"{name} was made with a trained run. Pass that run with --model.")
    raise needs_upgrade()


def _labelled(image: InputImage, password: bytes | None, run: StrPath | None) -> Iterator[Hiding]:
    """Each way of reading the image that shows an authentic label, with or without the password."""
    models, keys_for = MODELS.select(run), functools.cache(functools.partial(derive, password=password))
    for area in (area for picture in image.views() for area in visible.areas(picture)):
        for model, view in models.readers(area):
            if label := labels.read(view):
                yield Hiding(model, view, label)
                continue
            salt = None if password is None or view.lossy else labels.salt_of(view)
            if salt and (label := labels.read(view, keys_for(salt))):
                yield Hiding(model, view, label, keys_for(salt))
