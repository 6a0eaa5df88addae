"""Where `stego` reads its arguments and reports failures differently from plain click."""

import errno
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from pipelines import memory
from pipelines.errors import StegoError
from pipelines.io import passwords, shell, streams
from pipelines.terminal import escape, show_notices

Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


class _UserPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(shell.with_home(value), param, ctx)


PATH = _UserPath(path_type=Path, readable=False)
NAME = _UserPath(readable=False, allow_dash=True)  # Completes as a path, but may be a data set's name or a dash.


class Command(click.Command):
    """Reads `--file a b` as `--file a --file b`, and refuses to repeat an option that takes one value.

    Click would silently keep only the last value. `example` ends the command's help.
    """

    def __init__(self, name: str, example: str, **options: Any) -> None:
        super().__init__(name, epilog=f"\b\nExample:\n  stego {example}", **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = self._with_lists_spelled_out(args)
        if not ctx.resilient_parsing:  # That is set during shell completion.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in given:
                takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
                if takes_one and given.count(option) > 1:
                    raise click.UsageError(f"Give {option.opts[-1]} only once.", ctx)
        return super().parse_args(ctx, args)

    def _with_lists_spelled_out(self, args: list[str]) -> list[str]:
        takes_list = {name for option in self.params if option.multiple for name in option.opts}
        spelled_out: list[str] = []
        for arg in args:
            if len(spelled_out) >= 2 and spelled_out[-2] in takes_list and not arg.startswith("-"):
                spelled_out.append(spelled_out[-2])
            spelled_out.append(arg)
        return spelled_out


class Group(click.Group):
    """Turns every failure that a user can act on into one line and exit status 1."""

    command_class = Command
    group_class = type  # Click's way to say that subgroups have this class too.

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # As declared, not by alphabet.

    def main(self, *arguments: Any, **options: Any) -> Any:
        streams.prepare()
        # On Windows click would expand variables and wildcards in every argument, the text of a message included.
        return super().main(*arguments, **options, windows_expand_args=False)

    def invoke(self, ctx: click.Context) -> Any:
        show_notices()
        try:
            return super().invoke(ctx)
        except Exception as error:
            if memory.is_lack_of_memory(error):
                raise click.ClickException(memory.advice()) from error
            if isinstance(error, StegoError):
                raise click.ClickException(escape(str(error))) from error
            if not isinstance(error, OSError) or error.errno == errno.EPIPE:
                raise  # click ends quietly on EPIPE, when the reader has gone.
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
            raise click.ClickException(escape(f"{cause}.")) from error


def together(*decorators: Decorator) -> Decorator:
    """One decorator that declares several options, in this order."""
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(decorators), command)


def read_password(ask: bool, file: Path | None, *, confirm: bool) -> str | None:
    """The password from `--ask-password`, `--password-file` or the environment. `confirm` asks twice."""
    if ask and file:
        raise click.UsageError("Give --ask-password or --password-file, not both.")
    return passwords.read_password(ask=ask, file=file, confirm=confirm)
