"""Hand-made features of a detector's view.

Each feature is the square root of a frequency, so that all have about the same sampling noise and need no scaling.
"""

import numpy as np

from glsnet_tf.features import coefficients, dctr, parity, rich
from pipelines.arrays import Floats
from pipelines.io.images import Pixels


def extract(view: Pixels, quality: int | None) -> Floats:
    """One float32 vector for a view of pixels or, with the `quality` that the detector is for, of a JPEG."""
    if quality is None:
        return np.concatenate([rich.features(view), parity.features(view)])
    return np.concatenate([dctr.features(view, quality), coefficients.features(view)])
