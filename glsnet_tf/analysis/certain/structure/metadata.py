"""Telling the text that programs and photographers store in an image from a payload."""

import re

from glsnet_tf.analysis.certain import payloads

_LONGEST_CAPTION = 4000  # Twice what IPTC allows.
_LONGEST_STAMP = 300
_SHORTEST_COMMENT = 12
# Base64 or hexadecimal: longer than a SHA-512 sum, or with capitals, small letters and digits, as no word or sum has.
_ENCODED = re.compile(rb"(?:(?=.{129})|(?=.{24})(?=.*[a-z])(?=.*[A-Z])(?=.*\d))[A-Za-z0-9+/]+={0,2}")
# What programs, cameras and owners sign a file with.
_STAMP = re.compile(
    rb"(?i)^(?:\S+ )?(?:created|written|generated|made|optimi[sz]ed|compressed|converted|processed|edited|resized"
    rb"|cropped|scanned|rendered|saved|exported|produced|encoded)\b[^.]{0,30}?\b(?:with|by|using|on|in|from)\b"
    rb"|^(?:creator|software|screenshot|file source|user comments)|digital camera|encoder|preview$|copyright|\binc\."
    rb"|\bv\d|\d\.\d+\.\d|\d\.\d+$"  # A version.
    rb"|(?<![\x80-\xc1\xc3-\xff])\xa9|\([cr]\)|^(?:\S+ ){0,2}\S+\.(?:com|org|net)\S*$"  # An owner or a site.
    rb"|\w= ?\d[\s\S]*\w= ?\d"  # Settings.
)


def is_odd_caption(text: bytes) -> bool:
    """For a field where people write about the picture, such as its title. Any plain words belong there."""
    text = text.strip(b"\0 \r\n")
    if len(text) > _LONGEST_CAPTION:
        return payloads.is_text(text) or is_opaque(text)
    lines = text.split()
    is_wrapped = all(len(line) >= 60 for line in lines[:-1])
    return is_opaque(text) or (is_wrapped and _ENCODED.fullmatch(b"".join(lines)) is not None)


def is_odd_comment(text: bytes, shortest: int = _SHORTEST_COMMENT) -> bool:
    """For a field that viewers do not show. Only a program's or an owner's stamp belongs there."""
    text = text.strip(b"\0 \r\n")
    if is_odd_caption(text):
        return True
    has_words = len(text) >= shortest and payloads.is_text(text) and re.search(rb"[A-Za-z\x80-\xff]{3}", text)
    return bool(has_words) and (len(text) > _LONGEST_STAMP or _STAMP.search(text) is None)


def is_opaque(content: bytes) -> bool:
    """A file, or what may be encrypted. The tables of numbers that cameras store are neither."""
    return payloads.file_type(content) is not None or (not payloads.is_text(content) and payloads.looks_random(content))
