"""Each carrier's header, and the label of `hide`.

Random bytes would never pass the tags, so the input is sealed with the right keys first, as anyone can do who makes an
image without a password. A first byte or two choose the image.
"""

import functools
import zlib
from unittest import mock

import numpy as np

from ganash_tf import pictures
from ganash_tf.baluja import label as labels
from ganash_tf.baluja.model import MODELS as PICTURE_MODELS
from ganash_tf.carriers.jpeg.medium import Coefficients
from ganash_tf.carriers.layered import leads, pieces, reading
from ganash_tf.carriers.learned import codec as dense
from ganash_tf.carriers.learned import layout as dense_layout
from ganash_tf.carriers.learned.model import DENSE_MODELS
from ganash_tf.carriers.pixels import grouped as groups
from ganash_tf.carriers.pixels.lattices import PixelMedium
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust import layout as marks
from ganash_tf.carriers.robust.carrier import RobustCarrier
from ganash_tf.carriers.robust.search import Sighting
from ganash_tf.carriers.robust.view import View
from ganash_tf.coding import symbols
from ganash_tf.envelope import frame, keys
from ganash_tf.gan.model import MODELS
from pipelines.data.keyed_order import PixelOrder
from pipelines.io import jpeg
from pipelines.io.images import Picture

_NOISE = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
_DEFLATED = zlib.compress(b"deep", wbits=-15)


def _numbers(data, *sizes):
    """Integers of these sizes in bytes, and then the rest of the input."""
    ends = np.cumsum([0, *sizes]).tolist()
    data = data.ljust(ends[-1], b"\0")
    return *(int.from_bytes(data[end - size : end]) for size, end in zip(sizes, ends[1:], strict=True)), data[
        ends[-1] :
    ]


def _noise(height, width, channels=3):
    return _NOISE[: height + 1, : width + 1, :channels].copy()


def grouped(data):
    """Format version 1. Ten bytes of header fields, four that say what to spoil, then the payload."""
    fields, (flags, place, *flips), payload = data[:10].ljust(10, b"\0"), data[10:14].ljust(4, b"\0"), data[14:600]
    if flags & 1:
        fields = fields[:6] + len(payload).to_bytes(4, "big")
    salt, derived = bytes(16), keys.derive(bytes(16), None)
    header = frame.Header(fields[0], fields[3], fields[5], int.from_bytes(fields[6:], "big"))
    sealed = bytearray(frame.seal_header(fields, derived) + frame.seal_body(payload, header, derived))
    for step in range(flags >> 5):
        sealed[(place + step * flips[1]) % len(sealed)] ^= flips[0]

    # In the grey model a sample's remainder decides its symbol, so the stream can be laid down without the encoder.
    model, picture = MODELS.select().models[1], Picture(np.zeros((56, 56, 1), np.uint8))
    sample_for = np.argsort(model.read_pixels(np.arange(4, dtype=np.uint8)[:, None]))
    salt_groups = groups._Layout(model, picture).salt_groups()
    stream = symbols.from_bytes(bytes(sealed), 2)
    positions = PixelOrder(picture, derived.placement, taken=salt_groups).take(len(stream))
    picture.pixels.flat[salt_groups.ravel()] = sample_for[symbols.from_bytes(salt, 2)]
    picture.pixels.flat[positions] = sample_for[stream]

    message = groups.extract(model, picture, None)
    assert message is None or message == frame.decompress(header.packing, payload)
    return message and message.content


def layered(data):
    """The lead of a PNG or a JPEG. The body is noise, so the reader goes on to mend it by the lead's check."""
    height, width, kind, packing, length, check, *sizes, _ = _numbers(data, 1, 1, 1, 1, 4, 4, 2, 2, 2, 2)
    if kind & 4:
        medium = Coefficients(jpeg.compress(_noise(height, width, 1), 75))
    else:
        model = MODELS.select().models[kind & 1]
        alpha = _noise(height, width)[..., 1] & 1 if kind & 2 else None
        medium = PixelMedium(model, Picture(_noise(height, width, model.channels), alpha))
    salt, header = bytes(leads.SALT_BYTES), leads.Header(packing, length, tuple(sizes[: medium.depth]), check)
    if (grid := pieces.grid_of(medium)) is not None:
        lead = leads.seal_lead(salt, header, keys.derive(salt, None), medium.label)
        reading._message(medium, grid, lead, None)
        raise AssertionError("Noise was not refused as damaged.")


def paper(data):
    height, width, *fields, _ = _numbers(data, 1, 1, 1, 2, 2, 4)
    salt = bytes(keys.SALT_BYTES)
    header = dense_layout.Header(salt, dense_layout.key_tag(keys.derive(salt, None)), *fields)
    with mock.patch.object(dense, "_read_header", return_value=dense_layout.Header.unpack(header.pack())):
        dense.extract(DENSE_MODELS.select().models[0], Picture(_noise(height // 2, width // 2)), None)
    raise AssertionError("Noise was not refused as damaged.")


@functools.cache
def _public_key():
    return marks.Key(None)


def robust(data):
    """The size and step that the pilots name, in any grid that fits; and a sealed message with any content."""
    height, width, size, step, packing, payload = _numbers(data, 1, 1, 1, 1, 1)
    key = _public_key()
    if step:
        view = View(np.tile(_NOISE[..., 0], (2, 2))[: 128 + height, : 128 + width])
        layout = key.layout(grids.Grid(grids.SIDES[0], grids.shape_of(view.ratio)))
        if (np.array(layout.grid.size) <= view.luma.shape).all():
            found = Sighting(view, layout, marks.SIZES[size % len(marks.SIZES)], step / 4)
            assert RobustCarrier()._read(found, key) is None
    message = key.open(key.seal(packing - 1, payload))
    assert not packing or message == frame.decompress(packing - 1, payload)


def label(data):
    height, width, kind, identifier, *fields, _ = _numbers(data, 1, 1, 1, 4, 1, 4, 4)
    model = PICTURE_MODELS.select().models[kind & 1]
    stego = Picture(_noise(height // 2, width // 2, model.channels))
    labels.check_room(stego, salted=False)
    labels.write(stego, written := labels.Label(identifier ^ model.id, *fields))
    assert sorted(pictures.reveal(stego.pixels).shape[:2]) == sorted((written.height, written.width))


SEEDS = {
    "grouped": lambda: [b"\2\0\0\1\4\1\0\0\0\0\x41\x19\xff\1" + _DEFLATED],
    "layered": lambda: [bytes([99, 99, kind, 0, 0, 0, 0, 40, 1, 2, 3, 4, *[0, 30] * 4]) for kind in range(5)],
    "paper": lambda: [bytes([200, 200, 0, 0, 64, 0, 64, 0, 0, 0, 40])],
    "robust": lambda: [bytes([99, 99, 0, 20, 2]) + _DEFLATED],
    "label": lambda: [bytes([140, 140, kind, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 20]) for kind in range(2)],
}
