"""The grouped layout: salt, header and body, each at its own pixels. See docs/format-grouped.md."""

import functools
from collections.abc import Callable
from dataclasses import replace

from ganash_tf.carriers.pixels import group_sums
from ganash_tf.coding import symbols
from ganash_tf.envelope import frame, keys
from ganash_tf.gan.model import Model
from pipelines.data.keyed_order import PixelOrder, Positions, usable_pixels
from pipelines.errors import StegoError, needs_upgrade
from pipelines.io.images import Picture, Pixels
from pipelines.runs.catalogue import CUSTOM_ID

_SALT_PLACEMENT_KEY = b"stego ganash salt"
_LARGEST_GROUP = 8
_PIXELS_PER_LEAD_GROUP_MEMBER = 16384


class _Layout:
    """How a picture's usable pixels are divided among salt, header and body.

    Each symbol takes a group of pixels. `lead_group` is the group size of salt and header, and `room` is the largest
    payload in bytes, which is negative if the picture is too small.
    """

    def __init__(self, model: Model, picture: Picture) -> None:
        self.model, self.picture = model, picture
        # Runs that changed every pixel are only read in this layout. They write the learned carrier's.
        self.largest_group = _LARGEST_GROUP if model.recipe.sparse else 1
        usable = usable_pixels(picture)
        # Salt and header are read before any group size is known, so theirs follows from the picture.
        self.lead_group = min(max(usable // _PIXELS_PER_LEAD_GROUP_MEMBER, 1), self.largest_group)
        self.body_pixels = usable - self.lead_group * (self.count(keys.SALT_BYTES) + self.count(frame.HEADER_BYTES))
        self.room = frame.payload_room(max(self.body_pixels, 0) * model.depth // 8)

    def count(self, size: int) -> int:
        """The symbols that `size` bytes take."""
        return symbols.symbol_count(size, self.model.depth)

    def groups(self, order: PixelOrder, size: int, group: int) -> Positions:
        """The next pixels of `order` for `size` bytes, as (symbols, group)."""
        return order.take(self.count(size) * group).reshape(-1, group)

    def salt_groups(self) -> Positions:
        return self.groups(PixelOrder(self.picture, _SALT_PLACEMENT_KEY), keys.SALT_BYTES, self.lead_group)


def capacity(model: Model, picture: Picture) -> int:
    room = _Layout(model, picture).room
    if room < 0:
        pixels = usable_pixels(picture)
        raise StegoError(
            f"{picture.name} is too small to hold a message: it has {pixels} visible pixels. Use a larger one."
        )
    return min(room, frame.MAX_MESSAGE_BYTES)


def embed(model: Model, cover: Picture, packing: int, payload: bytes, password: bytes | None, salt: bytes) -> Picture:
    """Hide a payload that fits, read it back to check it, and return the stego picture."""
    keys_for = functools.cache(functools.partial(keys.derive, password=password))
    stego = replace(cover, pixels=_write(_Layout(model, cover), salt, keys_for(salt), packing, payload))
    try:
        recovered = _read(_Layout(model, stego), keys_for, strict=True)
    except StegoError:
        recovered = None
    if recovered != (packing, payload):
        raise StegoError(
            "The model could not hide this message exactly, so nothing was written. Use a better-trained one."
        )
    return stego


def extract(model: Model, stego: Picture, password: bytes | None) -> frame.Message | None:
    """The exact message, or None if the picture holds none for this model and password."""
    found = _read(_Layout(model, stego), functools.partial(keys.derive, password=password), strict=False)
    return None if found is None else frame.decompress(*found)


def holds_message(model: Model, picture: Picture, password: bytes | None) -> bool:
    """Whether the picture has an authentic header for this model and password. The body is not read."""
    reader = _MessageReader(_Layout(model, picture), strict=False)
    try:
        return reader.open(functools.partial(keys.derive, password=password)) is not None
    except StegoError:  # The header is authentic, but from a newer release.
        return True


def without_message(model: Model, picture: Picture) -> Picture:
    """A copy with one pixel of the salt changed, after which no key fits."""
    pixels = picture.pixels.copy()
    pixels.reshape(-1, model.channels)[_Layout(model, picture).salt_groups()[0, 0], 0] ^= 1
    return replace(picture, pixels=pixels)


def _write(layout: _Layout, salt: bytes, derived: keys.Keys, packing: int, payload: bytes) -> Pixels:
    model = layout.model
    group = min(layout.body_pixels // layout.count(frame.body_size(len(payload))), layout.largest_group)
    header = frame.Header(model.id, group, packing, len(payload))
    salt_groups = layout.salt_groups()
    order = PixelOrder(layout.picture, derived.placement, taken=salt_groups)
    parts = [group_sums.Part(salt_groups, symbols.from_bytes(salt, model.depth))]
    for content, size in (
        (frame.seal_header(header.pack(), derived), layout.lead_group),
        (frame.seal_body(payload, header, derived), group),
    ):
        parts.append(
            group_sums.Part(layout.groups(order, len(content), size), symbols.from_bytes(content, model.depth))
        )
    return group_sums.write(model, layout.picture.pixels, parts, seed=derived.placement)


def _read(layout: _Layout, keys_for: Callable[[bytes], keys.Keys], *, strict: bool) -> tuple[int, bytes] | None:
    """The packing and the payload."""
    reader = _MessageReader(layout, strict=strict)
    opened = reader.open(keys_for)
    return None if opened is None else reader.payload(*opened)


class _MessageReader:
    """Reads salt and header first, so that an image without a message costs almost nothing."""

    def __init__(self, layout: _Layout, *, strict: bool) -> None:
        self._layout, self._model = layout, layout.model
        self._symbols = group_sums.Reader(layout.model, layout.picture.pixels, strict=strict)

    def open(self, keys_for: Callable[[bytes], keys.Keys]) -> tuple[frame.Header, keys.Keys, PixelOrder] | None:
        """The header, its keys, and the order in which the body's pixels follow; None if there is no such header."""
        layout = self._layout
        if layout.room < 0:
            return None
        salt_groups = layout.salt_groups()
        derived = keys_for(self._bytes(salt_groups))
        order = PixelOrder(layout.picture, derived.placement, taken=salt_groups)
        header = frame.open_header(self._bytes(layout.groups(order, frame.HEADER_BYTES, layout.lead_group)), derived)
        return None if header is None else (header, derived, order)

    def payload(self, header: frame.Header, derived: keys.Keys, order: PixelOrder) -> tuple[int, bytes]:
        # A user's run has no id of its own, and its decoder may read the same symbols as a shipped one.
        if header.model != self._model.id and CUSTOM_ID not in (header.model, self._model.id):
            raise needs_upgrade()
        size = frame.body_size(header.length)
        if self._layout.count(size) * header.group > self._layout.body_pixels:
            raise frame.damaged()
        payload = frame.open_body(self._bytes(self._layout.groups(order, size, header.group)), header, derived)
        return header.packing, payload

    def _bytes(self, groups: Positions) -> bytes:
        return symbols.to_bytes(self._symbols.read(groups), self._model.depth)
