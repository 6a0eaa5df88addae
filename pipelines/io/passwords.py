"""Where a command's password comes from: the keyboard, a file or the environment, and never an argument."""

import os
import re
from pathlib import Path

from pipelines.errors import StegoError

PASSWORD_VARIABLE = "STEGO_PASSWORD"
_MAX_PASSWORD_FILE_BYTES = 4096


def read_password(*, ask: bool, file: Path | None, confirm: bool) -> str | None:
    """From the keyboard if `ask`, else from `file`, else from the environment. `confirm` asks twice."""
    if ask:
        return _typed_password(confirm)
    if file is None:
        return os.environ.get(PASSWORD_VARIABLE)
    return _password_in(file)


def _typed_password(confirm: bool) -> str:
    import getpass

    try:
        password = getpass.getpass("Password: ")
        if confirm and getpass.getpass("Repeat it: ") != password:
            raise StegoError("The two passwords differ. Try again.")
    except UnicodeDecodeError as error:
        raise StegoError("The terminal and the locale have different encodings. Use --password-file.") from error
    return password


def _password_in(file: Path) -> str:
    with open(file, "rb") as stream:
        content = stream.read(_MAX_PASSWORD_FILE_BYTES + 1)
    if len(content) > _MAX_PASSWORD_FILE_BYTES:
        raise StegoError(f"{file} is over {_MAX_PASSWORD_FILE_BYTES} bytes. A password file holds one line.")
    try:
        lines = [line for line in re.split("[\r\n]", content.decode("utf-8-sig")) if line.strip()]
    except UnicodeDecodeError as error:
        raise StegoError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    password = "".join(lines)
    if len(lines) > 1 or "\0" in password:
        raise StegoError(f"{file} is not a single line of UTF-8 text. Keep only the password in it.")
    if password != password.strip():
        raise StegoError(
            f"The password in {file} starts or ends with a space. Remove it or, if it is meant, use --ask-password."
        )
    return password
