"""The real steghide, which must be installed, with its default settings."""

import subprocess
from pathlib import Path

import numpy as np


def embed(cover: Path, stego: Path, size: int, random: np.random.Generator) -> bool:
    """Hide `size` random bytes under a random password. False if steghide refuses, as it does when they do not fit."""
    command = ["steghide", "embed", "-q", "-cf", str(cover), "-sf", str(stego), "-ef", "-", "-p", random.bytes(8).hex()]
    return subprocess.run(command, input=random.bytes(size), capture_output=True).returncode == 0
