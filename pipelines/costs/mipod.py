"""MiPOD (Sedighi, Cogranne and Fridrich, 2016): the changes that the best detector of Gaussian noise sees least.

A pixel whose noise has variance v has Fisher information I = 1 / v². The chances β of +1 and of -1 minimise Σ I·β² for
the payload, which gives μ·I·β = ln(1/β - 2) with one μ for the image. The cost is that logarithm, so it depends on the
payload, and β = exp(-cost) / (1 + 2·exp(-cost)).
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipelines.arrays import Floats
from pipelines.costs.filters import TILE, correlate, local_mean, map_channels, mirrored
from pipelines.costs.payload import find_scale, pieces
from pipelines.io.images import Pixels

_SIDE = 9
# (frequency, place): the orthonormal cosines of a window's side. Row 0 is not normalised, and is not used.
_COSINES = (np.cos(np.outer(range(_SIDE), np.arange(_SIDE) + 0.5) * np.pi / _SIDE) * (2 / _SIDE) ** 0.5).astype("f4")
_NOISE_MODES = _SIDE * (_SIDE - 1) // 2
_LEAST_VARIANCE = 0.01
_REACH = 1 + _SIDE // 2 + 3
_HALVES = np.array([0.5, 0.5])

# The equation is μ·I = cost·(exp(cost) + 2). It is solved by reading this table backwards.
_COSTS = np.geomspace(1e-6, 60, 2048)
_LOG_PRODUCTS = np.log(_COSTS * (np.exp(_COSTS) + 2))


def costs(pixels: Pixels, payload: float) -> Floats:
    """For `payload` bits per pixel, over all channels together. Pixels are (height, width[, channels])."""
    found = fisher_information(pixels)
    # A float's upper 16 bits sort it into levels under 1% apart, so the equation is solved per level, not per pixel.
    flat = found.reshape(-1)
    counts = sum(np.bincount(flat[piece].view(np.int32) >> 16, minlength=2**15) for piece in pieces(flat.size))
    levels = np.flatnonzero(counts)
    weights = np.take(counts, levels)
    log_information = np.log((levels << 16 | 2**15).astype(np.int32).view(np.float32))

    def level_costs(scale: float) -> Floats:
        return np.interp(log_information + math.log(scale), _LOG_PRODUCTS, _COSTS).astype(np.float32)

    def entropy_and_fall(scale: float) -> tuple[float, float]:
        cost = level_costs(scale)
        odds = 2 * np.exp(-cost)
        spent = cost * odds / (1 + odds)
        fall = spent * cost / (1 + odds + cost)  # -dH / d ln μ
        return float(weights @ (np.log1p(odds) + spent)), float(weights @ fall)

    nats = payload * pixels.shape[0] * pixels.shape[1] * math.log(2)
    start = 100 * math.exp(-np.average(log_information, weights=weights))
    by_level = np.zeros(2**15, np.float32)
    by_level[levels] = level_costs(find_scale(entropy_and_fall, nats, start))
    for piece in pieces(flat.size):
        flat[piece] = by_level.take(flat[piece].view(np.int32) >> 16)
    return found


def fisher_information(pixels: Pixels) -> Floats:
    """I for each sample, averaged over 7×7. It ranks samples as `costs` does, and needs no payload."""
    planes = np.atleast_3d(pixels)
    found = [_channel_information(planes[..., channel]) for channel in range(planes.shape[2])]
    return (found[0] if len(found) == 1 else np.dstack(found)).reshape(pixels.shape)


def _channel_information(channel: Pixels) -> Floats:
    strips = (channel[top : top + TILE + 1].astype(np.float32) for top in range(0, len(channel), TILE))
    noise = max(sum(float(_moments(strip)[1][:TILE].sum()) for strip in strips) / channel.size, 1e-8)

    def information(plane: Floats) -> Floats:
        mean, variance = _moments(plane)
        residual = (plane - mean) * (noise / np.maximum(variance, noise))  # What a 2×2 Wiener filter removes.
        return local_mean(1 / np.square(np.maximum(_noise_variance(residual), _LEAST_VARIANCE)), 7)

    return map_channels(information, channel, _REACH)


def _moments(plane: Floats) -> tuple[Floats, Floats]:
    """Mean and variance over 2×2. Past the edge is black, as in the authors' program."""
    padded = np.zeros((len(plane) + 1, plane.shape[1] + 1), np.float32)
    padded[:-1, :-1] = plane
    mean = correlate(padded, _HALVES, _HALVES)
    return mean, correlate(padded * padded, _HALVES, _HALVES) - mean * mean


def _noise_variance(residual: Floats) -> Floats:
    """In each 9×9 window the modes (u, v) with u + v < 9 count as content. This is the mean square of the others."""
    padded = mirrored(residual, _SIDE // 2, _SIDE // 2)
    total = np.zeros(residual.shape, np.float32)
    for across in range(1, _SIDE):
        rows = correlate(padded, np.ones(1, np.float32), _COSINES[across])
        modes = _COSINES[_SIDE - across :] @ sliding_window_view(rows, _SIDE, axis=0).swapaxes(1, 2)  # (y, u, x)
        total += np.einsum("yux,yux->yx", modes, modes)
    return total / _NOISE_MODES
