"""The failures that users can act on."""

import os
from collections.abc import Collection


class StegoError(Exception):
    """Bad input or a refused request. The message is one line with the cause and the way out."""


class NoMessageError(StegoError):
    """The image holds nothing that this model and password can read."""


class TooLongError(StegoError):
    """The message does not fit in the cover."""


class DamagedRunError(StegoError):
    """A trained model's files are missing or damaged."""


class WrongTypeError(StegoError, TypeError):
    """A Python caller passed an argument of the wrong type."""


def wrong_type(name: str, value: object, wanted: str) -> WrongTypeError:
    return WrongTypeError(f"`{name}` must be {wanted}, not {type(value).__name__}.")


def check_paths(**arguments: object) -> None:
    """Each named argument must be a path or None."""
    for name, value in arguments.items():
        if not isinstance(value, str | os.PathLike | None):
            raise wrong_type(name, value, "a path")


def check_flags(**arguments: object) -> None:
    """Each named argument must be True, False or None. Text such as "no" would count as true."""
    for name, value in arguments.items():
        if value not in (True, False, None):
            raise wrong_type(name, value, "True or False")


def needs_upgrade() -> StegoError:
    """The error for an image that uses a model or a feature that this release does not know."""
    return StegoError("This image was made by a newer release. Upgrade stego to read it.")


def check_choice(kind: str, name: str, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise StegoError(f"There is no {kind} {name}. Choose from {', '.join(known)}.")


def check_ranges(settings: object, **ranges: tuple[int, int]) -> None:
    """Each named attribute must be a whole number within its bounds."""
    for name, (least, most) in ranges.items():
        value = getattr(settings, name)
        if not (isinstance(value, int) and least <= value <= most):
            raise StegoError(f"The {name.replace('_', ' ')} must be from {least} to {most}.")
