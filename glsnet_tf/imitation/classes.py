"""Sortings: ways to put samples into classes that a tool may treat differently.

Each gives every sample's class, and the number of classes.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.inputs.samples import Samples

Classes: TypeAlias = tuple[NDArray[Any], int]  # The array broadcasts to the samples' shape.

LARGEST_OWN_CLASS = 4  # Larger coefficients share a class with those of their sign and parity.
_ZONES = 6


def by_value(image: Samples) -> Classes:
    """Pixels: odd or even in eight bands of brightness, then black and white. Coefficients: by value, then DC's two."""
    values = image.values
    if not image.is_jpeg:
        return np.where(values == 0, 16, np.where(values == 255, 17, values >> 5 << 1 | values & 1)), 18
    sizes = np.abs(values)
    capped = np.where(sizes > LARGEST_OWN_CLASS, LARGEST_OWN_CLASS + 2 - (sizes & 1), sizes)
    count = 2 * (LARGEST_OWN_CLASS + 2) + 1
    found = np.sign(values) * capped + count // 2
    found[::8, ::8] = count + (values[::8, ::8] & 1)
    return found, count + 2


def by_low_bits(bits: int) -> Callable[[Samples], Classes]:
    return lambda image: (image.values & (1 << bits) - 1, 1 << bits)


def by_channel(image: Samples) -> Classes:
    return np.arange(image.values.shape[2]), image.values.shape[2]


def by_phase(period: int) -> Callable[[Samples], Classes]:
    """By place in a repeating square. With a period of 8, that is a JPEG coefficient's mode."""

    def classes(image: Samples) -> Classes:
        rows, columns = _places(image)
        return rows % period * period + columns % period, period**2

    return classes


def by_zone(image: Samples) -> Classes:
    """By place in a grid that is stretched over the whole image."""
    rows, columns = _places(image)
    return rows * _ZONES // image.whole.height * _ZONES + columns * _ZONES // image.whole.width, _ZONES**2


def _places(image: Samples) -> tuple[NDArray[Any], NDArray[Any]]:
    height, width = image.values.shape[:2]
    return image.top + np.arange(height)[:, None, None], image.left + np.arange(width)[:, None]


SORTINGS: dict[str, Callable[[Samples], Classes]] = {
    "nothing": lambda image: (np.zeros((), int), 1),
    "value": by_value,
    "channel": by_channel,
    **{f"low {bits} bits": by_low_bits(bits) for bits in (1, 2, 3, 4)},
    **{f"place in {period}×{period} blocks": by_phase(period) for period in (2, 3, 8)},
    "part of the image": by_zone,
}


def classify(sorting: str, image: Samples) -> Classes:
    """With the classes in the samples' full shape."""
    found, count = SORTINGS[sorting](image)
    return np.broadcast_to(found, image.values.shape), count
