"""Array types that several packages share, and quick memory for arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]  # Mostly float32, which NumPy's types lose track of in arithmetic.

# glibc hands freed memory back to the system, and touching it again takes up to a fifth of a command's time. It keeps
# blocks up to the largest size that it has seen freed, if that is under 32 MiB (see mallopt(3)). So it is shown one.
np.empty(31 * 2**20, np.uint8)
