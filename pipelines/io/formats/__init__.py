"""Image file formats: telling them by their first bytes, and what each needs beyond Pillow's reader."""

import re

SIGNATURE_BYTES = 32
# By Pillow's names. Its other readers are rarely for photos, and some start outside programs.
_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "WEBP": rb"RIFF.{4}WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb".{4}ftyp(.{4})*avi[fs]",
    "HEIF": rb".{4}ftyp(he[iv][cxms]|m[is]f1)",
}
LOSSY = ("JPEG", "HEIF", "AVIF")
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".mpo", ".webp", ".avif", ".heic", ".heif"}
    | {".bmp", ".gif", ".tif", ".tiff", ".pbm", ".pgm", ".ppm"}
)


def identify(start: bytes) -> str | None:
    """The format of a file that begins with these `SIGNATURE_BYTES` bytes, or None if it is no image that we read."""
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)
