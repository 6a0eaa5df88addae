"""Array types that several packages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]  # Mostly float32, which NumPy's types lose track of in arithmetic.
