"""JSteg (Upham, 1993): LSB replacement in a JPEG's AC coefficients, from the top of the image down.

It passes over 0 and 1, which differ only in that bit, so that no zero comes or goes. The bits here are random.
"""

import numpy as np

from pipelines.errors import StegoError
from pipelines.io import dct
from pipelines.io.jpeg import LARGEST_AC, Jpeg


def embed(cover: Jpeg, payload: float | None, random: np.random.Generator) -> Jpeg:
    """`payload` is in bits per non-zero AC coefficient of luma. None fills the cover."""
    stego = cover.luma.coefficients.copy()
    blocks = stego.reshape(len(stego) // 8, 8, -1, 8).swapaxes(1, 2)
    rows, columns = dct.ZIGZAG[:, 1:]
    in_order = np.ascontiguousarray(blocks[:, :, rows, columns])
    values = in_order.reshape(-1)
    usable = np.flatnonzero((values >> 1 != 0) & (values > -LARGEST_AC))
    if not len(usable):
        raise StegoError("The cover is too flat for JSteg: it has no AC coefficient other than 0 and 1.")
    nonzero = dct.nonzero_ac(stego)
    bits = len(usable) if payload is None else payload * nonzero
    if bits > len(usable):
        most = len(usable) * 1000 // nonzero / 1000
        raise StegoError(f"JSteg's payload must be at most {most} bits per non-zero AC coefficient for this cover.")
    chosen = usable[: round(bits)]
    values[chosen] = values[chosen] & ~1 | random.integers(2, size=len(chosen), dtype=np.int16)
    blocks[:, :, rows, columns] = in_order
    return cover.with_luma(stego)
