"""A message into a picture and out again. See docs/format-learned.md."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ganash_tf.carriers.learned import layout, sizing
from ganash_tf.carriers.learned.layout import Header, Slots
from ganash_tf.carriers.learned.model import DenseModel
from ganash_tf.carriers.learned.refinement import Refinement
from ganash_tf.coding import correction
from ganash_tf.envelope import frame, keys
from ganash_tf.envelope.frame import Message
from pipelines.arrays import Floats
from pipelines.errors import StegoError
from pipelines.io.images import Picture, Pixels
from pipelines.measure import metrics
from pipelines.terminal import notices

_USUAL_RATE = 0.4  # A lower one takes more pixels and time, and changes them hardly less.
_VISIBLE_BELOW = 32  # In dB.
_STEPS, _FURTHER_STEPS = 14, 4


def capacity(model: DenseModel, cover: Picture) -> int:
    return _room(model, cover)[0]


def embed(
    model: DenseModel, cover: Picture, message: Message, password: bytes | None, salt: bytes | None = None
) -> Picture:
    """Hide the message, read it back to check it, and return the stego picture.

    Pass a `salt` only for repeatable experiments: two messages with the same salt and password share a key stream.
    """
    room, largest_trial = _room(model, cover)
    packing, payload = frame.compress_to_fit(message, room, cover.name)
    salt = salt or os.urandom(keys.SALT_BYTES)
    derived, length = keys.derive(salt, password), len(payload) + frame.BODY_TAG_BYTES
    for rows, columns in _areas(model, cover, 8 * length / _USUAL_RATE / model.depth):
        area = cover.pixels[:rows, :columns]
        is_largest = (rows, columns) == _area(model, cover, layout.MOST_PIXELS)
        trial = largest_trial if is_largest else sizing.Trial(model, area)
        if length > _most_body_bytes(model, trial, rows, columns):
            continue
        header = Header(salt, layout.key_tag(derived), packing, rows, columns, length)
        body = frame.encrypt(payload, header.pack(), derived)
        slots = layout.body_slots(header, model.depth, derived)
        if (written := _write(model, area, trial, header, slots, body)) is not None:
            pixels = cover.pixels.copy()
            pixels[:rows, :columns] = written
            if (quality := metrics.psnr(area, pixels[:rows, :columns])) < _VISIBLE_BELOW:
                notices.warning("With this model, cover and message, the change may show: it is at %.0f dB.", quality)
            return replace(cover, pixels=pixels)
    raise StegoError(
        f"The model could not hide this message exactly in {cover.name}, so nothing was written. "
        "Use a shorter message, another cover or a better-trained model."
    )


def extract(model: DenseModel, stego: Picture, password: bytes | None) -> Message | None:
    """The exact message, or None if the picture holds none for this model and password."""
    opened = open_header(model, stego, password)
    if opened is None:
        return None
    header, derived = opened
    coded_bits = layout.body_bits(header.rows, header.columns, model.depth)
    area = stego.pixels[: header.rows, : header.columns]
    if area.shape[:2] != (header.rows, header.columns):
        raise StegoError("The image holds a message, but it is damaged: it was cropped. Get the original PNG.")
    if (
        min(area.shape[:2]) < _least_side(model)
        or header.rows * header.columns > layout.MOST_PIXELS
        or not frame.BODY_TAG_BYTES <= header.length <= correction.room(coded_bits) // 8
    ):
        raise frame.damaged()
    for body in layout.body_slots(header, model.depth, derived).readings(model.logits(area), header.length):
        if (payload := frame.decrypt(body, header.pack(), derived)) is not None:
            return frame.decompress(header.packing, payload)
    raise frame.damaged()


def has_header(model: DenseModel, picture: Picture) -> bool:
    return _read_header(model, picture.pixels) is not None


def open_header(model: DenseModel, picture: Picture, password: bytes | None) -> tuple[Header, keys.Keys] | None:
    """The header and its keys, or None. Only a picture that has a header costs a call of Argon2id."""
    header = _read_header(model, picture.pixels)
    if header is None:
        return None
    derived = keys.derive(header.salt, password)
    return (header, derived) if header.key_tag == layout.key_tag(derived) else None


def _read_header(model: DenseModel, pixels: Pixels) -> Header | None:
    if min(pixels.shape[:2]) < _least_side(model):
        return None
    readings = layout.lead_slots(model.depth).readings(_lead_logits(model, pixels), layout.HEADER_BYTES)
    return next(filter(None, map(Header.unpack, readings)), None)


def _lead_logits(model: DenseModel, pixels: Pixels | Floats) -> Floats:
    side, seen = layout.lead_side(model.depth), _least_side(model)
    return model.logits(pixels[:seen, :seen])[:side, :side]


def _room(model: DenseModel, cover: Picture) -> tuple[int, sizing.Trial]:
    """The largest payload, and the trial on the largest area that it follows from. Refuses an unusable cover."""
    if min(cover.pixels.shape[:2]) < (side := 2 * layout.lead_side(model.depth)):
        raise StegoError(f"{cover.name} is too small for this model, which needs {side}×{side}. Use a larger image.")
    rows, columns = _area(model, cover, layout.MOST_PIXELS)
    if cover.alpha is not None and not cover.alpha[:rows, :columns].all():
        raise StegoError(
            f"{cover.name} has fully transparent pixels, whose colour a re-save may drop, and this model cannot skip "
            "them. Use another cover, or leave out --model."
        )
    trial = sizing.Trial(model, cover.pixels[:rows, :columns])
    if trial.most_information < sizing.LEAST_INFORMATION:
        raise StegoError(
            f"The model could not hide a message in {cover.name}: it reads {trial.wrong_share:.0%} of bits wrongly "
            "there. Use a better-trained model, or a cover with less colour noise."
        )
    return _most_body_bytes(model, trial, rows, columns) - frame.BODY_TAG_BYTES, trial


def _most_body_bytes(model: DenseModel, trial: sizing.Trial, rows: int, columns: int) -> int:
    coded_bits = layout.body_bits(rows, columns, model.depth)
    return int(trial.best_rate(coded_bits) * coded_bits) // 8


def _least_side(model: DenseModel) -> int:
    """The shortest side that an area can have: the lead's square, and the border that the decoder sees."""
    return layout.lead_side(model.depth) + model.recipe.decoder_radius


def _area(model: DenseModel, cover: Picture, pixels: float) -> tuple[int, int]:
    """The rows and columns of about this many pixels, as nearly square as the cover allows."""
    height, width = (min(side, layout.LONGEST_SIDE) for side in cover.pixels.shape[:2])
    columns = min(max(int(math.sqrt(pixels)), math.ceil(pixels / height)), width)
    return min(max(int(pixels / columns), _least_side(model)), height), columns


def _areas(model: DenseModel, cover: Picture, body_pixels: float) -> Iterator[tuple[int, int]]:
    """An area with this many pixels beside the lead, and then ever larger ones, in case that corner is a hard one."""
    largest = _area(model, cover, layout.MOST_PIXELS)
    pixels = max(body_pixels, _least_side(model) ** 2) + layout.lead_side(model.depth) ** 2
    while pixels < math.prod(largest):
        yield _area(model, cover, pixels)
        pixels *= 2
    yield largest


def _write(
    model: DenseModel, area: Pixels, trial: sizing.Trial, header: Header, slots: Slots, body: bytes
) -> Floats | None:
    """The area with header and body in it, or None if no attempt reads back exactly."""
    side, lead = layout.lead_side(model.depth), layout.lead_slots(model.depth)
    signs = np.empty((*area.shape[:2], model.depth), np.float32)
    lead.write(header.pack(), signs[:side, :side])
    slots.write(body, signs)
    wanted = sizing.needed_information(8 * len(body) / slots.count, slots.count)
    for stego in _attempts(model, area, trial, signs, wanted):
        if lead.holds(_lead_logits(model, stego), header.pack()) and slots.holds(model.logits(stego), body):
            return stego
    return None


def _attempts(model: DenseModel, area: Pixels, trial: sizing.Trial, signs: Floats, wanted: float) -> Iterator[Floats]:
    """Stegos to try, the least changed first."""
    side = layout.lead_side(model.depth)
    lead_strength = sizing.Trial(model, area[:side, :side]).strength_for(2 * sizing.LEAST_INFORMATION)
    for extra in (0.0, 0.05, 1.0):
        strength = trial.strength_for(wanted + extra)
        strengths = np.full((*area.shape[:2], 1), strength, np.float32)
        strengths[:side, :side] = model.strengths[1] if extra else max(strength, lead_strength)
        stego = model.encode(area, strengths * signs)
        if not model.can_refine:
            yield stego
            continue
        refinement = Refinement(model, area, signs, stego, strength)
        yield refinement.descend(wanted + extra, _STEPS)
        for further in (0.015, 0.04):
            yield refinement.descend(wanted + extra + further, _FURTHER_STEPS, first_step=0.15)
