"""Results on standard output, as text or as JSON."""

import json
import math
from typing import Any

import click

from pipelines.terminal import escape


def say(*lines: object) -> None:
    """Print each on a line of its own. Control characters, which a file's name may hold, are spelled out."""
    for line in lines:
        click.echo(escape(str(line)))


def say_json(fields: dict[str, Any]) -> None:
    """Print one line of JSON. It has no infinity and no NaN, so those become null."""
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in fields.items()
    }
    click.echo(json.dumps(finite))
