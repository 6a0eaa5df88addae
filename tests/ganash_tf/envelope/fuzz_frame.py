"""Fuzz the frame parser: `pip install atheris`, then run this file with `-max_total_time=180`.

Random bytes would never pass the tags, so the input is sealed with the right keys first, as anyone can do who makes an
image without a password. `test_frame.py` runs the same target on seeded inputs.
"""

import contextlib
import sys

import numpy as np


def parse(data):
    """Ten bytes of header fields, four that say what to spoil, then the payload."""
    from ganash_tf import StegoError
    from ganash_tf.carriers.pixels import grouped
    from ganash_tf.coding import symbols
    from ganash_tf.envelope import frame, keys
    from ganash_tf.gan.model import MODELS
    from pipelines.data.keyed_order import PixelOrder
    from pipelines.io.images import Picture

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
    salt_groups = grouped._Layout(model, picture).salt_groups()
    stream = symbols.from_bytes(bytes(sealed), 2)
    positions = PixelOrder(picture, derived.placement, taken=salt_groups).take(len(stream))
    picture.pixels.flat[salt_groups.ravel()] = sample_for[symbols.from_bytes(salt, 2)]
    picture.pixels.flat[positions] = sample_for[stream]

    with contextlib.suppress(StegoError):
        message = grouped.extract(model, picture, None)
        assert message is None or message == frame.decompress(header.packing, payload)
        return message and message.content


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["ganash_tf", "reedsolo"]):
        import ganash_tf  # noqa: F401
    atheris.Setup(sys.argv, atheris.instrument_func(parse))
    atheris.Fuzz()
