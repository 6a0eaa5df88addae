"""The real steghide and OutGuess, which must be installed, with random bytes that fill a share of their capacity."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.images import Pixels
from pipelines.io.jpeg import Jpeg

_STEGHIDE_HEADER_BYTES = 16


def steghide(cover: Jpeg, share: float, random: np.random.Generator) -> Jpeg:
    """It holds one bit in three non-zero coefficients."""
    capacity = sum(np.count_nonzero(component.coefficients) for component in cover.components) // 24
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cover.jpg").write_bytes(jpeg.to_bytes(cover))
        Path(folder, "message").write_bytes(random.bytes(max(int(share * capacity) - _STEGHIDE_HEADER_BYTES, 1)))
        _run(
            folder, f"steghide embed -cf cover.jpg -ef message -sf stego.jpg -Z -N -e none -p {random.integers(10**9)}"
        )
        return jpeg.read(Path(folder, "stego.jpg"))


def outguess(cover: Pixels, quality: int, share: float, random: np.random.Generator) -> Jpeg:
    """It always compresses anew. Its capacity is the size that it calls correctable, up to half of the usable bits."""
    with tempfile.TemporaryDirectory() as folder:
        images.to_pillow(images.with_channels(cover, 3)).save(Path(folder, "cover.ppm"))
        command = f"outguess -p {quality} -k {random.integers(10**9)} -d message cover.ppm stego.jpg"
        Path(folder, "message").write_bytes(b"0")
        sizes = re.search(r"usable bits: +(\d+).*Correctable message size: (\d+)", _run(folder, command), re.DOTALL)
        if sizes is None:
            raise StegoError("OutGuess found no room.")
        capacity = min(int(sizes[1]) // 2, int(sizes[2])) // 8
        Path(folder, "message").write_bytes(random.bytes(max(int(share * capacity), 1)))
        _run(folder, command)
        return jpeg.read(Path(folder, "stego.jpg"))


def _run(folder: str, command: str) -> str:
    done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise StegoError(done.stderr)
    return done.stderr
