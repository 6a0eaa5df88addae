"""The commands that hide and recover: each takes what `cli.py` parsed, calls the library and prints the result.

They check their outputs before they ask for a password, so that nobody types one in vain.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ganash_tf import messages
from ganash_tf.encoding import DEFAULT_PNG, Encoding, default_stego
from pipelines.commands.parsing import read_password
from pipelines.commands.printing import say, say_json
from pipelines.io import shell, streams
from pipelines.io.files import check_output
from pipelines.io.images import check_png_output
from pipelines.runs.run_folder import Run

_CARRIER_OPTIONS = {"png": "-o stego.png", "jpeg": "-o stego.jpg", "robust": "--robust"}


def encode(
    image: Path,
    text: str | None,
    files: tuple[str, ...],
    ask_password: bool,
    password_file: Path | None,
    **options: Any,
) -> None:
    if (text is None) == (not files):
        raise click.UsageError("Give either --text or --file.")
    paths = shell.with_wildcards(files) if files else None
    encoding = Encoding(image, text, files=paths, name_output=True, inputs=[password_file], **options)
    output, _ = encoding.run(read_password(ask_password, password_file, confirm=True))
    say(output)


def decode(
    plain_image: Path | None,
    image: Path | None,
    output: Path | None,
    into: Path | None,
    ask_password: bool,
    password_file: Path | None,
    model: str | None,
    force: bool,
) -> None:
    if into and (output or force):
        raise click.UsageError("--into never replaces a file, and goes with neither -o nor --force.")
    image = _given_image(plain_image, image) or default_stego()
    output = None if streams.is_standard_output(output) else output
    if output:
        check_output(output, force=force, inputs=(image, password_file))
    password = read_password(ask_password, password_file, confirm=False)
    if into:
        say(*messages.decode(image, into=into, password=password, model=model))
        return
    message = messages.decode(image, output, password=password, model=model, force=force)
    if not output:
        streams.print_message(message)


def capacity(image: Path, model: str | None, as_json: bool) -> None:
    found = messages.capacities(image, model=model)
    if as_json:
        carriers = {name: {"bytes": sizes.fits, "discreet_bytes": sizes.discreet} for name, sizes in found.items()}
        say_json({"path": str(image), "bytes": found["png"].fits, "carriers": carriers})
        return
    say(f"{found['png'].fits} bytes", "", f"{'Carrier':8}{'Fits':>12}{'Hard to detect':>16}  Option")
    for name, sizes in found.items():
        option = f"--model {model}" if model else _CARRIER_OPTIONS[name]
        say(f"{name:8}{sizes.fits:12,}{sizes.discreet:16,}  {option}")


def hide(
    image: Path,
    secret: Path,
    output: Path,
    ask_password: bool,
    password_file: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    from ganash_tf import pictures  # The commands for messages start sooner without it.

    check_png_output(output, force=options["force"], inputs=(image, secret, password_file))
    password = read_password(ask_password, password_file, confirm=True)
    quality = pictures.hide_to_file(image, secret, output, password=password, **options)
    if as_json:
        say_json({"path": str(output), **asdict(quality)})
    else:
        receiver = f"the receiver gets {quality.secret_width}x{quality.secret_height} at {quality.secret_psnr:.1f} dB"
        say(f"{output}: cover {quality.cover_psnr:.1f} dB; {receiver}")


def reveal(
    plain_image: Path | None,
    image: Path | None,
    output: Path,
    ask_password: bool,
    password_file: Path | None,
    **options: Any,
) -> None:
    from ganash_tf import pictures

    image = _given_image(plain_image, image) or DEFAULT_PNG
    check_png_output(output, force=options["force"], inputs=(image, password_file))
    pictures.reveal(image, output, password=read_password(ask_password, password_file, confirm=False), **options)
    say(output)


def train_ganash(**arguments: Any) -> None:
    from ganash_tf.gan.train import train

    _train(train, **arguments)


def train_baluja(**arguments: Any) -> None:
    from ganash_tf.baluja.train import train_baluja

    _train(train_baluja, **arguments)


def _train(train: Callable[..., Run], data: tuple[str, ...], **arguments: Any) -> None:
    from pipelines.commands.training import result_of, run_training

    def describe(run: Run) -> list[str]:
        return [f"{name.replace('_', ' '):22}{value}" for name, value in result_of(run).items()]

    if not data and not arguments["resume"]:
        raise click.UsageError("Missing option '--data'.")
    run_training(train, describe, data=shell.with_wildcards(data), **arguments)


def _given_image(plain: Path | None, option: Path | None) -> Path | None:
    if plain and option:
        raise click.UsageError("Give IMAGE or --image, not both.")
    return plain or option
