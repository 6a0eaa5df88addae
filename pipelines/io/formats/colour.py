"""Colour tags, which say what an image's sample values look like, and conversion to sRGB."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SRGB_CICP = bytes([1, 13, 0, 1])
_SRGB_GAMMA = 0.45455
_SRGB_CHROMATICITY = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # x and y of white, red, green and blue.
# By their codes in ITU-T H.273: BT.2020 and Display P3.
_CHROMATICITIES = {
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_LINEAR, _PQ, _HLG = 8, 16, 18
_HDR_WHITE_NITS = 203  # The level of white paper, by ITU-R BT.2408.
_KNEE = 0.75  # HDR light above this share of white is compressed.
_PIXELS_AT_ONCE = 2**16


def tags_of(info: Mapping[Any, Any], cicp: bytes | None, channels: int) -> dict[str, Any]:
    """The tags that decide an image's look, from Pillow's `info`: `icc_profile` and `cicp`, else PNG's older two.

    `gamma` and `chromaticity` are left out where they only describe sRGB, which viewers assume anyway.
    """
    tags: dict[str, Any] = {}
    profile = info.get("icc_profile")
    # Bytes 16 to 20 of a profile name the colour space that it describes.
    if isinstance(profile, bytes) and profile[16:20] == (b"GRAY" if channels == 1 else b"RGB "):
        tags["icc_profile"] = profile
    if cicp and (tags or cicp != _SRGB_CICP):  # It overrides a profile.
        tags["cicp"] = cicp
    if tags or cicp or "srgb" in info:
        return tags
    gamma, chromaticity = info.get("gamma"), info.get("chromaticity", ())
    tags = ({"gamma": gamma} if gamma else {}) | ({"chromaticity": chromaticity} if len(chromaticity) == 8 else {})
    usual: dict[str, Any] = {"gamma": _SRGB_GAMMA, "chromaticity": _SRGB_CHROMATICITY}
    return {} if all(np.allclose(tag, usual[name], atol=1e-3) for name, tag in tags.items()) else tags


def with_profile_applied(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The image in sRGB. A broken profile raises `ValueError`."""
    if not profile:
        return image.convert("RGB")
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB")
    except (ImageCms.PyCMSError, OSError) as error:
        raise ValueError(f"colour profile: {error}") from error
    return transform.apply(image)


def with_cicp_applied(pixels: NDArray[np.uint8], cicp: bytes) -> NDArray[np.uint8]:
    """(height, width, 1 or 3) pixels in sRGB. Primaries and curves that are not known here are taken for sRGB's."""
    matrix = _to_srgb_primaries(_CHROMATICITIES.get(cicp[0], _SRGB_CHROMATICITY))
    return _in_srgb(pixels, _light_levels(cicp[1]), matrix, hdr=cicp[1] in (_PQ, _HLG))


def with_gamma_applied(pixels: NDArray[np.uint8], tags: Mapping[str, Any]) -> NDArray[np.uint8]:
    """The pixels in sRGB, by a PNG's `gamma` and `chromaticity`. Impossible primaries are ignored, as viewers do."""
    gamma = tags.get("gamma", _SRGB_GAMMA)
    light = _light_levels(_SRGB_CICP[1]) if abs(gamma - _SRGB_GAMMA) < 1e-3 else np.linspace(0, 1, 256) ** (1 / gamma)
    try:
        with np.errstate(all="raise"):
            matrix = _to_srgb_primaries(tags.get("chromaticity", _SRGB_CHROMATICITY))
    except (FloatingPointError, np.linalg.LinAlgError):
        matrix = np.eye(3)
    return _in_srgb(pixels, light, matrix, hdr=False)


def _to_srgb_primaries(chromaticity: tuple[float, ...]) -> NDArray[np.float64]:
    """The 3×3 matrix for linear RGB. Its rows add up to 1, so that white stays white."""
    matrix = np.linalg.solve(_to_xyz(_SRGB_CHROMATICITY), _to_xyz(chromaticity))
    return matrix / matrix.sum(axis=1, keepdims=True)


def _in_srgb(
    pixels: NDArray[np.uint8], levels: NDArray[np.float64], matrix: NDArray[np.float64], *, hdr: bool
) -> NDArray[np.uint8]:
    light, channels = levels.astype(np.float32), pixels.shape[2]
    mix = (matrix.T if channels == 3 else np.eye(1)).astype(np.float32)
    flat = pixels.reshape(-1, channels)
    shown = np.empty_like(flat)
    for start in range(0, len(flat), _PIXELS_AT_ONCE):
        part = slice(start, start + _PIXELS_AT_ONCE)
        linear = np.maximum(light[flat[part]] @ mix, 0)
        if hdr:
            excess = np.maximum(linear - _KNEE, 0)
            linear += excess / (1 + excess / (1 - _KNEE)) - excess
        linear = np.minimum(linear, 1)
        shown[part] = np.rint(255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))
    return shown.reshape(pixels.shape)


def _light_levels(transfer: int) -> NDArray[np.float64]:
    """The light of each of the 256 sample values, where white paper is 1. The HDR curves are ITU-R BT.2100's."""
    signal = np.linspace(0, 1, 256)
    if transfer == _LINEAR:
        return signal
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        nits = 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        return nits / _HDR_WHITE_NITS
    if transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return 1000 * scene**1.2 / _HDR_WHITE_NITS
    return np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_xyz(chromaticity: tuple[float, ...]) -> NDArray[np.float64]:
    """The 3×3 matrix from linear RGB to CIE XYZ: each primary's column is scaled so that they add up to white."""
    x, y = np.reshape(chromaticity, (4, 2)).T
    columns = np.array([x, y, 1 - x - y]) / y
    return columns[:, 1:] * np.linalg.solve(columns[:, 1:], columns[:, 0])
