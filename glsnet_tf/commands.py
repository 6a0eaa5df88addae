"""The commands that find, and `demo`: each takes what `cli.py` parsed, calls the library and prints the result."""

from pathlib import Path
from typing import Any

import click

import glsnet_tf  # Its functions load on first use, so each command imports only its own.
from pipelines.commands.printing import say, say_json
from pipelines.io import shell
from pipelines.terminal import escape


def demo(output: Path, force: bool) -> None:
    import ganash_tf

    shown = ganash_tf.demo(output, force=force, detect=glsnet_tf.detect)
    verdicts = [f"{name} {'flagged' if is_flagged else 'not flagged'}" for name, is_flagged in shown.flagged.items()]
    say(
        f"Recovered  {shown.recovered}",
        f"Changed    {shown.changed_pixels} of {shown.pixels:,} pixels, PSNR {shown.psnr:.1f} dB",
        f"Capacity   {shown.capacity:,} bytes",
        f"Time       {shown.encode_seconds * 1000:.0f} ms to encode, {shown.decode_seconds * 1000:.0f} ms to decode",
        f"Chat app   {shown.received or 'The message was lost.'} (--robust; {shown.chat_app})",
        f"Detect     {', '.join(verdicts)}",
        f"Picture    {shown.picture_path}",
        f"Try        stego decode {shown.stego_path}",
    )


def detect(paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    from glsnet_tf.analysis.table import table

    verdicts = glsnet_tf.detect(shell.with_wildcards(paths), **options)
    errors = [verdict.error for verdict in verdicts if verdict.error]
    for error in errors:
        click.echo(f"Error: {escape(error)}", err=True)
    if as_json:
        for verdict in verdicts:
            say_json(verdict.to_json())
    else:
        say(*table(verdicts))
    click.get_current_context().exit(int(bool(errors)))


def make_pairs(output: Path, as_json: bool, **arguments: Any) -> None:
    manifest = glsnet_tf.make_pairs(output=output, **arguments)
    made, skipped = len(manifest["pairs"]), len(manifest["skipped"])
    if as_json:
        say_json({"path": str(output), "pairs": made, "skipped": skipped, "seed": manifest["seed"]})
    else:
        say(f"{output}: {made} pairs" + (f", {skipped} files skipped" if skipped else ""))


def train_glsnet(**arguments: Any) -> None:
    from pipelines.commands.training import run_training

    if arguments["source"] and arguments["embedder"]:
        raise click.UsageError("Give either --from or --embedder.")
    run_training(glsnet_tf.train, lambda run: glsnet_tf.summary(run).split("\n"), **arguments)
