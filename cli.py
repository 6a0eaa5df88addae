"""The `stego` command line: its commands, options and help. What a command does is in a `commands` module.

Those modules are imported inside each command, so that it loads only what it uses.
"""

from pathlib import Path
from typing import Any

import click
from click import Choice, FloatRange, IntRange, argument, option

from pipelines.commands import process
from pipelines.commands.parsing import NAME, PATH, Decorator, Group, together
from pipelines.io.passwords import PASSWORD_VARIABLE

cover_option = option("--image", type=PATH, required=True, metavar="COVER", help="The photo to hide in.")
model_option = option("--model", type=PATH, metavar="RUN", help="A trained run in place of the shipped model.")
message_model_option = option(
    "--model", type=NAME, metavar="paper|RUN", help="The paper's fully learned model, or a run that you trained."
)
force_option = option("--force", is_flag=True, help="Replace an existing output.")
json_option = option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
seed_option = option("--seed", type=IntRange(0, 2**31 - 1), metavar="N", help="Make the result repeatable.")
password_options = together(
    option("--ask-password", is_flag=True, help="Type a password."),
    option("--password-file", type=PATH, help=f"Read the password from a file. Or set {PASSWORD_VARIABLE}."),
)
training_options = together(
    option("--steps", type=IntRange(1), metavar="N", help="Stop after this many steps."),
    option("--minutes", type=FloatRange(0, min_open=True), metavar="X", help="Stop after this many minutes."),
    seed_option,
    option("--batch-size", type=IntRange(1, 256), metavar="N", help="Image crops in each step."),
    option("--coworkers", type=IntRange(1), default=4, metavar="N", help="Threads that decode images."),
    option("--buffer", type=IntRange(1), default=8, metavar="N", help="Batches kept ready."),
    option("--resume", is_flag=True, help="Go on from the run's last checkpoint."),
    force_option,
    json_option,
)
hider_options = together(
    option("--data", type=NAME, multiple=True, metavar="DATA...", help="Image folders, or data sets by name."),
    option("-o", "--output", type=PATH, required=True, metavar="RUN", help="The run folder to write."),
    option("--grey", is_flag=True, help="Train a model for grey images."),
)


def stego_option(default: str) -> Decorator:
    return together(
        argument("plain_image", type=PATH, required=False, metavar="[IMAGE]"),
        option("--image", type=PATH, help=f"The same as IMAGE.  [default: {default}]"),
    )


def preset_option(*others: str, help: str) -> Decorator:
    return option("--preset", type=Choice(["default", *others]), help=help)


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="stego")
@click.pass_context
def main(context: click.Context) -> None:
    """Hide text, files and pictures in photos, and find what others hid.

    Start with `stego demo`. `stego COMMAND --help` shows a command's options and an example.
    """
    process.prepare(context.invoked_subcommand)


@main.command(example="demo")
@option("-o", "--output", type=PATH, default="stego-demo", metavar="DIR", help="The folder to write the pictures in.")
@force_option
def demo(output: Path, force: bool) -> None:
    """Show hiding, a chat app and detection on a sample photo."""
    from glsnet_tf import commands

    commands.demo(output, force)


@main.command(example='encode --image photo.jpg --text "See you at nine" --ask-password')
@cover_option
@option("--text", help="The message.")
@option("--file", "files", type=NAME, multiple=True, metavar="PATH...", help="Files or folders; - is standard input.")
@option("-o", "--output", type=PATH, help="A .jpg or .png.  [default: stego.jpg for a JPEG or HEIC, else stego.png]")
@option("--robust", is_flag=True, help="Survive chat apps, which resize and recompress. For short messages.")
@option("--keep-metadata", is_flag=True, help="Keep the cover's EXIF, GPS position included, in a JPEG.")
@password_options
@message_model_option
@force_option
def encode(**arguments: Any) -> None:
    """Hide text or files in a photo."""
    from ganash_tf import commands

    commands.encode(**arguments)


@main.command(example="decode stego.jpg --ask-password")
@stego_option("stego.jpg or stego.png")
@option("-o", "--output", type=PATH, help="The file to write.  [default: standard output]")
@option("--into", type=PATH, metavar="DIR", help="Restore files by name in this folder, replacing nothing.")
@password_options
@option("--model", type=NAME, metavar="RUN", help="The run that hid the message, if it is one that you trained.")
@force_option
def decode(**arguments: Any) -> None:
    """Recover hidden text or files, byte for byte."""
    from ganash_tf import commands

    commands.decode(**arguments)


@main.command(example="capacity --image photo.jpg")
@cover_option
@message_model_option
@json_option
def capacity(**arguments: Any) -> None:
    """Say how many bytes a photo holds, and hides well."""
    from ganash_tf import commands

    commands.capacity(**arguments)


@main.command(example="hide --image photo.jpg --secret map.png --ask-password")
@cover_option
@option("--secret", type=PATH, required=True, metavar="IMAGE", help="The picture to hide.")
@option("-o", "--output", type=PATH, default="stego.png", help="The PNG to write.")
@password_options
@model_option
@force_option
@json_option
def hide(**arguments: Any) -> None:
    """Hide a picture in a photo.

    It comes back close to the original, but not exact. For an exact copy, use `stego encode --file`.
    """
    from ganash_tf import commands

    commands.hide(**arguments)


@main.command(example="reveal stego.png -o map.png --ask-password")
@stego_option("stego.png")
@option("-o", "--output", type=PATH, default="secret.png", help="The PNG to write.")
@password_options
@model_option
@force_option
def reveal(**arguments: Any) -> None:
    """Recover a hidden picture."""
    from ganash_tf import commands

    commands.reveal(**arguments)


@main.command(example="detect suspect.png downloads/ --report report.html")
@argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@option("--report", type=PATH, metavar="FILE.html", help="Also write one page with pictures, to hand on.")
@option("--extract", type=PATH, metavar="DIR", help="Save what was found in this folder. Nothing is unpacked.")
@option("--reference", type=NAME, metavar="DATA", help="Clean images from the same source, to set thresholds on.")
@option("--model", type=PATH, metavar="RUN", help="A detector from train-glsnet, in place of the shipped ones.")
@force_option
@json_option
def detect(**arguments: Any) -> None:
    """Say which images seem to hide something, and why.

    PATH is an image or a folder. A short or well-hidden message is missed, so "not flagged" does not mean clean.
    """
    from glsnet_tf import commands

    commands.detect(**arguments)


@main.command(example="compare --cover photo.jpg --stego stego.jpg --plot changes.png")
@option("--cover", type=PATH, required=True, help="The original image, or a folder of them.")
@option("--stego", type=PATH, required=True, help="The image after hiding, or a folder with the same names.")
@option("--plot", type=PATH, metavar="FILE.png", help="Draw cover, stego and difference.")
@force_option
@json_option
def compare(**arguments: Any) -> None:
    """Measure how much hiding changed an image."""
    from pipelines.commands import compare

    compare.compare(**arguments)


@main.command("make-pairs", example="make-pairs --covers photos --embedder suniward:0.4 -o pairs")
@option("--covers", type=NAME, multiple=True, required=True, metavar="DATA...", help="Folders, or data sets by name.")
@option(
    "--embedder",
    required=True,
    metavar="NAME[:BITS]",
    help="In pixels, with BITS per pixel: lsb, lsbm, hill, cmd, wow, suniward, mipod, ganash or baluja. "
    "In JPEGs, with BITS per non-zero coefficient: juniward, uerd, nsf5, jsteg or ganash-jpeg.",
)
@option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@option("--grey", is_flag=True, help="Convert covers to grey first.")
@option("--size", type=IntRange(1), metavar="N", help="Resize covers to N by N first, by nearest neighbour.")
@option("--quality", type=IntRange(1, 100), default=75, metavar="N", help="For covers that must be made JPEGs.")
@option("--count", type=IntRange(1), metavar="N", help="Use this many covers, drawn at random.")
@option("--split", type=IntRange(1), metavar="N", help="Put this many pairs in train/ and the rest in test/.")
@seed_option
@option("--model", type=NAME, metavar="paper|RUN", help="Your own run for ganash or baluja, or paper for ganash.")
@force_option
@json_option
def make_pairs(**arguments: Any) -> None:
    """Make pairs of images before and after hiding."""
    from glsnet_tf import commands

    commands.make_pairs(**arguments)


@main.command("train-glsnet", example="train-glsnet --from my-pairs --covers clean-photos -o runs/detector")
@option("--from", "source", type=NAME, multiple=True, metavar="DIR...", help="Your pairs, in cover/ and stego/.")
@option("--embedder", metavar="NAME[:BITS]", help="Or make the pairs, as make-pairs does.  [default: baluja]")
@option("--pairs", type=IntRange(1), metavar="N", help="How many of the pairs training may see; 5 by default.")
@option("--covers", type=NAME, multiple=True, metavar="DATA...", help="Clean images.  [default: bossbase or samples]")
@option("--test", type=NAME, multiple=True, metavar="DATA...", help="Pairs or covers to test on.  [default: held out]")
@option("-o", "--output", type=PATH, default="glsnet-run", metavar="RUN", help="The run folder to write.")
@preset_option("paper", help="paper is the method as published. It needs a GPU.")
@option(
    "--generator",
    type=Choice(["res", "fc", "cnn", "tables", "none"]),
    help="What imitates the tool: one of three networks, tables alone, or nothing.  [default: res]",
)
@option(
    "--detector",
    type=Choice(["srnet", "srnet-lite", "features"]),
    help="Use only this one.  [default: a network and features together]",
)
@option("--init", type=PATH, metavar="RUN", help="Start from this detector's network.")
@option("--bitmix", is_flag=True, help="Also swap random patches within each pair.")
@option("--false-alarms", type=float, metavar="SHARE", help="Flag at most this share of clean images, such as 0.01.")
@training_options
def train_glsnet(**arguments: Any) -> None:
    """Train a detector from a few example pairs."""
    from glsnet_tf import commands

    commands.train_glsnet(**arguments)


@main.command("train-ganash", example="train-ganash --data photos -o runs/mine --minutes 5")
@hider_options
@preset_option("paper", "table-1", "steganogan", help="default learns where to change. The others learn all of hiding.")
@option("--depth", type=IntRange(1, 5), metavar="N", help="Bits per pixel; by default 4, or 2 with --grey.")
@option("--critic-weight", type=FloatRange(0), metavar="X", help="The critic's weight in the loss. 0 leaves it out.")
@option("--init", type=PATH, metavar="RUN", help="Fine-tune from this run, of any depth.")
@training_options
def train_ganash(**arguments: Any) -> None:
    """Train a model for encode and decode."""
    from ganash_tf import commands

    commands.train_ganash(**arguments)


@main.command("train-baluja", example="train-baluja --data photos -o runs/pictures --minutes 15")
@hider_options
@preset_option(
    "plain", "paper", help="paper is the published network, which needs a GPU. plain is a small one like it."
)
@training_options
def train_baluja(**arguments: Any) -> None:
    """Train a model for hide and reveal."""
    from ganash_tf import commands

    commands.train_baluja(**arguments)


@main.group()
def data() -> None:
    """List and download data sets."""


@data.command("list", example="data list")
@json_option
def list_data(as_json: bool) -> None:
    """Show the data sets that can be fetched."""
    from pipelines.commands import data_sets

    data_sets.list_data(as_json)


@data.command("fetch", example="data fetch bossbase")
@argument("name")
def fetch_data(name: str) -> None:
    """Download a data set.

    It goes into your user cache, or into the folder that STEGO_DATA names.
    """
    from pipelines.commands import data_sets

    data_sets.fetch_data(name)


if __name__ == "__main__":
    main()
