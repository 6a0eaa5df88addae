"""The `stego` command line: parse, call one library function, print.

Libraries are imported inside each command, so that a command pays only for what it uses.
"""

import atexit
import errno
import functools
import gc
import json
import logging
import math
import os
import signal
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines import memory
from pipelines.errors import StegoError
from pipelines.io import passwords, shell, streams
from pipelines.terminal import escape, show_notices

if TYPE_CHECKING:
    from pipelines.runs.run_folder import Run
    from pipelines.train.options import TrainingOptions

Command = Callable[..., None]


class _UserPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(shell.with_home(value), param, ctx)


PATH = _UserPath(path_type=Path, readable=False)
NAME = _UserPath(readable=False, allow_dash=True)  # Completes as a path, but may be a data set's name or a dash.


class _Command(click.Command):
    """Refuses a repeated option, of which click would keep only the last value, and reads `--file a b` as two."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given_args, args = args, []
        for arg in given_args:
            args += ["--file", arg] if args[-2:-1] == ["--file"] and not arg.startswith("-") else [arg]
        if not ctx.resilient_parsing:  # That is set during shell completion.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in given:
                takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
                if takes_one and given.count(option) > 1:
                    raise click.UsageError(f"Give {option.opts[-1]} only once.", ctx)
        return super().parse_args(ctx, args)


class _Stego(click.Group):
    """Turns every failure that a user can act on into one line and exit status 1."""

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


@click.group(cls=_Stego, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="stego")
def main() -> None:
    """Hide text, files and pictures in photos, and train detectors that find them."""
    # NumPy's BLAS would start a thread for each core on import, and nothing here needs them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pillow warns about oddities in users' files that are either harmless or reported as errors.
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    # A polite kill cleans up and saves a checkpoint, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # On one image, the collector would only slow the imports: too little garbage comes to be worth it.
    if click.get_current_context().invoked_subcommand in ("demo", "encode", "decode", "capacity", "hide", "reveal"):
        gc.set_threshold(100_000)
    # Python would end by searching every library's objects for garbage, which takes a fifth of a short command's time.
    atexit.register(gc.freeze)


def _command(example: str, name: str | None = None, group: click.Group = main) -> Callable[[Command], click.Command]:
    return group.command(name, cls=_Command, epilog=f"\b\nExample:\n  stego {example}")


def _options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(decorators), command)


def _say(text: str) -> None:
    click.echo(escape(text, keep="\n"))


def _say_json(fields: dict[str, Any]) -> None:
    # JSON has no infinity and no NaN.
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in fields.items()
    }
    click.echo(json.dumps(finite))


cover_option = click.option("--image", type=PATH, required=True, metavar="COVER", help="The photo to hide in.")
model_option = click.option("--model", type=PATH, metavar="RUN", help="A trained run in place of the shipped model.")
message_model_option = click.option(
    "--model",
    type=NAME,
    metavar="paper|RUN",
    help="The fully learned model, or a trained run.",
)
force_option = click.option("--force", is_flag=True, help="Replace an existing output.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="Makes the result repeatable.")
password_options = _options(
    click.option("--ask-password", is_flag=True, help="Type a password."),
    click.option(
        "--password-file", type=PATH, help=f"Read the password from a file. Or set {passwords.PASSWORD_VARIABLE}."
    ),
)
runner_options = _options(
    click.option("--steps", type=click.IntRange(1), help="Stop after this many steps.  [default: the preset's]"),
    click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Stop after this many minutes."),
    seed_option,
    click.option("--batch-size", type=click.IntRange(1, 256), help="Crops in each step.  [default: the preset's]"),
    click.option("--coworkers", type=click.IntRange(1), default=4, help="Threads that decode images."),
    click.option("--buffer", type=click.IntRange(1), default=8, help="Batches kept ready."),
    click.option("--resume", is_flag=True, help="Go on from the run's last checkpoint."),
    force_option,
    json_option,
)
training_options = _options(
    click.option("--data", type=NAME, multiple=True, metavar="DATA...", help="Image folders, or data sets by name."),
    click.argument("more_data", type=NAME, nargs=-1, metavar=""),
    click.option("-o", "--output", type=PATH, required=True, metavar="RUN", help="The run folder to write."),
    click.option("--grey", is_flag=True, help="Train a one-channel model."),
    runner_options,
)


def _stego_option(default: str) -> Callable[[Command], Command]:
    return _options(
        click.argument("plain_image", type=PATH, required=False, metavar="[IMAGE]"),
        click.option("--image", type=PATH, help=f"The image to read, as IMAGE.  [default: {default}]"),
    )


def _stego_path(plain: Path | None, option: Path | None) -> Path | None:
    if plain and option:
        raise click.UsageError("Give IMAGE or --image, not both.")
    return plain or option


def _password(ask: bool, file: Path | None, *, confirm: bool) -> str | None:
    if ask and file:
        raise click.UsageError("Give --ask-password or --password-file, not both.")
    return passwords.read_password(ask=ask, file=file, confirm=confirm)


def _training_options(arguments: dict[str, Any]) -> "TrainingOptions":
    """Takes the runner's options out of `arguments`."""
    from dataclasses import fields

    from pipelines.train.options import TrainingOptions

    return TrainingOptions(**{field.name: arguments.pop(field.name) for field in fields(TrainingOptions)})


def _train(train: Callable[..., "Run"], arguments: dict[str, Any]) -> None:
    data, as_json = shell.with_wildcards(arguments.pop("data") + arguments.pop("more_data")), arguments.pop("as_json")
    if not data and not arguments["resume"]:
        raise click.UsageError("Missing option '--data'.")
    options = _training_options(arguments)
    run = train(data, options=options, **arguments)
    result = {"run": str(run.folder), **run.config["result"]}
    if as_json:
        _say_json(result)
    else:
        _say("\n".join(f"{name.replace('_', ' '):22}{value}" for name, value in result.items()))


@_command("demo")
@click.option("-o", "--output", type=PATH, default="stego-demo", help="The folder to write the pictures in.")
@force_option
def demo(output: Path, force: bool) -> None:
    """Hide and recover a message in a sample photo."""
    import ganash_tf

    shown = ganash_tf.demo(output, force=force)
    _say(
        f"Recovered  {shown.recovered}\n"
        f"Changed    {shown.changed_pixels} of {shown.pixels:,} pixels, PSNR {shown.psnr:.1f} dB\n"
        f"Capacity   {shown.capacity:,} bytes\n"
        f"Time       {shown.encode_seconds * 1000:.0f} ms to encode, {shown.decode_seconds * 1000:.0f} ms to decode\n"
        f"Picture    {shown.picture_path}\n"
        f"Try        stego decode {shown.stego_path}"
    )


@_command('encode --image photo.jpg --text "See you at nine" --ask-password')
@cover_option
@click.option("--text", help="The message.")
@click.option(
    "--file", "files", type=NAME, multiple=True, metavar="PATH...", help="Files or folders, or - for standard input."
)
@click.option(
    "-o", "--output", type=PATH, help="A .jpg or .png.  [default: stego.jpg for a JPEG or HEIC cover, else stego.png]"
)
@click.option("--robust", is_flag=True, help="Survive chat apps, which resize and recompress. For short messages.")
@click.option("--keep-metadata", is_flag=True, help="Keep the cover's EXIF, GPS position included, in a JPEG.")
@password_options
@message_model_option
@force_option
def encode(
    image: Path,
    text: str | None,
    files: tuple[str, ...],
    ask_password: bool,
    password_file: Path | None,
    **options: Any,
) -> None:
    """Hide text or files in a photo."""
    if (text is None) == (not files):
        raise click.UsageError("Give either --text or --file.")
    from ganash_tf.encoding import Encoding

    paths = shell.with_wildcards(files) if files else None
    encoding = Encoding(image, text, files=paths, name_output=True, inputs=[password_file], **options)
    output, _ = encoding.run(_password(ask_password, password_file, confirm=True))
    _say(str(output))


@_command("decode stego.jpg --into received")
@_stego_option("stego.jpg or stego.png")
@click.option("-o", "--output", type=PATH, help="The file to write.  [default: standard output]")
@click.option("--into", type=PATH, metavar="DIR", help="Restore files by name in this folder, replacing nothing.")
@password_options
@message_model_option
@force_option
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
    """Recover hidden text or files, byte for byte."""
    if into and (output or force):
        raise click.UsageError("--into never replaces a file, and goes with neither -o nor --force.")
    import ganash_tf
    from ganash_tf.encoding import default_stego
    from pipelines.io.files import check_output

    image = _stego_path(plain_image, image) or default_stego()
    output = None if streams.is_standard_output(output) else output
    if output:
        check_output(output, force=force, inputs=(image, password_file))
    password = _password(ask_password, password_file, confirm=False)
    if into:
        for path in ganash_tf.decode(image, into=into, password=password, model=model):
            click.echo(escape(str(path)))
        return
    message = ganash_tf.decode(image, output, password=password, model=model, force=force)
    if not output:
        streams.print_message(message)


@_command("capacity --image photo.jpg")
@cover_option
@message_model_option
@json_option
def capacity(image: Path, model: str | None, as_json: bool) -> None:
    """Say how many bytes a photo holds, and how many are hard to detect."""
    import ganash_tf

    found = ganash_tf.capacities(image, model=model)
    if as_json:
        carriers = {name: {"bytes": sizes.fits, "discreet_bytes": sizes.discreet} for name, sizes in found.items()}
        _say_json({"path": str(image), "bytes": found["png"].fits, "carriers": carriers})
        return
    _say(f"{found['png'].fits} bytes\n\n{'Carrier':8}{'Fits':>12}{'Hard to detect':>16}  Option")
    for name, sizes in found.items():
        option = f"--model {model}" if model else {"png": "-o stego.png", "jpeg": "-o stego.jpg"}.get(name, "--robust")
        _say(f"{name:8}{sizes.fits:12,}{sizes.discreet:16,}  {option}")


@_command("hide --image photo.jpg --secret map.png --ask-password")
@cover_option
@click.option("--secret", type=PATH, required=True, metavar="IMAGE", help="The picture to hide.")
@click.option("-o", "--output", type=PATH, default="stego.png", help="The PNG to write.")
@password_options
@model_option
@force_option
@json_option
def hide(
    image: Path,
    secret: Path,
    output: Path,
    ask_password: bool,
    password_file: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Hide a picture in a photo (lossy)."""
    from dataclasses import asdict

    from ganash_tf.pictures import hide_to_file
    from pipelines.io.images import check_png_output

    check_png_output(output, force=options["force"], inputs=(image, secret, password_file))
    password = _password(ask_password, password_file, confirm=True)
    quality = hide_to_file(image, secret, output, password=password, **options)
    if as_json:
        _say_json({"path": str(output), **asdict(quality)})
    else:
        receiver = f"the receiver gets {quality.secret_width}x{quality.secret_height} at {quality.secret_psnr:.1f} dB"
        _say(f"{output}: cover {quality.cover_psnr:.1f} dB; {receiver}")


@_command("reveal stego.png -o map.png")
@_stego_option("stego.png")
@click.option("-o", "--output", type=PATH, default="secret.png", help="The PNG to write.")
@password_options
@model_option
@force_option
def reveal(
    plain_image: Path | None,
    image: Path | None,
    output: Path,
    ask_password: bool,
    password_file: Path | None,
    **options: Any,
) -> None:
    """Recover a hidden picture."""
    import ganash_tf
    from pipelines.io.images import check_png_output

    image = _stego_path(plain_image, image) or Path("stego.png")
    check_png_output(output, force=options["force"], inputs=(image, password_file))
    ganash_tf.reveal(image, output, password=_password(ask_password, password_file, confirm=False), **options)
    _say(str(output))


@_command("detect suspect.png downloads/ --report report.html")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write one page with pictures, to hand on.")
@click.option("--extract", type=PATH, metavar="DIR", help="Save what was found in this folder. Nothing is unpacked.")
@click.option("--reference", type=NAME, metavar="DATA", help="Clean images from the same source, to set thresholds on.")
@model_option
@force_option
@json_option
def detect(paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Say which images seem to hide something, and why."""
    import glsnet_tf
    from glsnet_tf.analysis.table import table

    verdicts = glsnet_tf.detect(shell.with_wildcards(paths), **options)
    errors = [verdict.error for verdict in verdicts if verdict.error]
    for error in errors:
        click.echo(f"Error: {escape(error)}", err=True)
    if as_json:
        for verdict in verdicts:
            _say_json(verdict.to_json())
    else:
        for line in table(verdicts):
            _say(line)
    click.get_current_context().exit(int(bool(errors)))


@_command("compare --cover photo.jpg --stego stego.jpg --plot changes.png")
@click.option("--cover", type=PATH, required=True, help="An image, or a folder of them.")
@click.option("--stego", type=PATH, required=True, help="Its stego, or a folder with the same names.")
@click.option("--plot", type=PATH, metavar="FILE", help="Draw cover, stego and difference in this PNG.")
@force_option
@json_option
def compare(cover: Path, stego: Path, plot: Path | None, force: bool, as_json: bool) -> None:
    """Measure how far stegos differ from their covers."""
    from dataclasses import asdict

    from pipelines import comparison

    results = comparison.compare(cover, stego, plot=plot, force=force)
    if as_json:
        for result in results:
            _say_json({"cover": result.cover, "stego": result.stego, **asdict(result.difference)})
        return
    rows = [(result.stego, result.difference) for result in results]
    if len(rows) > 1:
        rows.append(("mean", comparison.mean_difference(results)))
    _say(f"{'MSE':>10} {'PSNR dB':>8} {'worst tile':>10} {'SSIM':>8} {'correlation':>11} {'changed':>8}  image")
    for name, found in rows:
        figures = f"{found.mse:10.4g} {found.psnr:8.2f} {found.worst_tile_psnr:10.2f} {found.ssim:8.5f}"
        _say(f"{figures} {found.correlation:11.6f} {found.changed:8.3%}  {escape(name)}")


@main.group()
def data() -> None:
    """List and download data sets."""


@_command("data list", "list", data)
@json_option
def list_data(as_json: bool) -> None:
    """Show the data sets that go by name."""
    from pipelines.data.datasets import DATA_SETS, fetched_folder

    for name, data_set in DATA_SETS.items():
        folder = fetched_folder(name)
        if as_json:
            _say_json(
                {"name": name, "bytes": data_set.archive.size, "terms": data_set.terms, "path": folder and str(folder)}
            )
        else:
            _say(f"{name:12} {data_set.size_text:>8}  {data_set.content:28} {folder or 'not fetched'}")


@_command("data fetch bossbase", "fetch", data)
@click.argument("name")
def fetch_data(name: str) -> None:
    """Download a data set into the cache (STEGO_DATA moves it)."""
    from pipelines.fetching import fetch

    _say(str(fetch(name)))


@_command("make-pairs --covers bossbase --embedder suniward:0.4 -o pairs", "make-pairs")
@click.option(
    "--covers", type=NAME, multiple=True, required=True, metavar="DATA", help="A folder, or a data set's name."
)
@click.option(
    "--embedder",
    required=True,
    metavar="NAME[:BITS]",
    help="In pixels: lsb, lsbm, hill, cmd, wow, suniward, mipod, ganash or baluja. "
    "In JPEGs: juniward, uerd, nsf5, jsteg or ganash-jpeg.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--grey", is_flag=True, help="Convert covers to grey first.")
@click.option("--size", type=click.IntRange(1), help="Resize covers to a square first, by nearest neighbour.")
@click.option(
    "--quality",
    type=click.IntRange(1, 100),
    default=75,
    help="For a JPEG embedder: the quality for covers that are not JPEGs.",
)
@click.option("--count", type=click.IntRange(1), help="Use this many covers, drawn at random.")
@click.option("--split", type=click.IntRange(1), help="Put this many pairs in train/ and the rest in test/.")
@seed_option
@model_option
@force_option
@json_option
def make_pairs(as_json: bool, **arguments: Any) -> None:
    """Make cover and stego pairs with any embedder."""
    import glsnet_tf

    manifest, output = glsnet_tf.make_pairs(**arguments), arguments["output"]
    made, skipped = len(manifest["pairs"]), len(manifest["skipped"])
    if as_json:
        _say_json({"path": str(output), "pairs": made, "skipped": skipped, "seed": manifest["seed"]})
    else:
        _say(f"{output}: {made} pairs" + (f", {skipped} files skipped" if skipped else ""))


@_command("train-ganash --data div2k coco -o runs/mine --minutes 5", "train-ganash")
@click.option("--preset", type=click.Choice(["default", "paper", "table-1", "steganogan"]), help="[default: default]")
@click.option("--depth", type=click.IntRange(1, 5), help="Bits per pixel.  [default: 4, or 2 with --grey]")
@click.option("--critic-weight", type=click.FloatRange(0), help="The critic's weight in the total loss.")
@click.option("--init", type=PATH, metavar="RUN", help="Fine-tune from this run, of any depth.")
@training_options
def train_ganash(**arguments: Any) -> None:
    """Train a model that hides bytes."""
    import ganash_tf

    _train(ganash_tf.train, arguments)


@_command("train-baluja --data div2k -o runs/pictures --minutes 15", "train-baluja")
@click.option("--preset", type=click.Choice(["default", "plain", "paper"]), help="[default: default]")
@training_options
def train_baluja(**arguments: Any) -> None:
    """Train a model that hides pictures."""
    import ganash_tf

    _train(ganash_tf.train_baluja, arguments)


@_command("train-glsnet --pairs 5 --from my-pairs --covers clean-photos -o runs/detector", "train-glsnet")
@click.option("--pairs", type=click.IntRange(1), help="How many real pairs training may see.  [default: 5]")
@click.option("--from", "source", type=NAME, multiple=True, metavar="DIR", help="Your pairs: cover/ and stego/.")
@click.option("--embedder", help="Make the pairs, as make-pairs does.  [default: baluja]")
@click.option(
    "--covers", type=NAME, multiple=True, metavar="DATA", help="Clean images.  [default: bossbase or samples]"
)
@click.option("--test", type=NAME, multiple=True, metavar="DATA", help="Test covers or pairs.  [default: held out]")
@click.option("-o", "--output", type=PATH, default="glsnet-run", metavar="RUN", help="The run folder to write.")
@click.option("--preset", type=click.Choice(["default", "paper"]), help="[default: default]")
@click.option("--generator", type=click.Choice(["res", "fc", "cnn", "tables", "none"]), help="[default: res]")
@click.option(
    "--detector", type=click.Choice(["srnet", "srnet-lite", "features"]), help="[default: a network and features]"
)
@click.option("--init", type=PATH, metavar="RUN", help="Start from this detector's network.")
@click.option("--bitmix", is_flag=True, help="Also swap random patches within each pair.")
@click.option("--false-alarms", type=float, metavar="SHARE", help="Flag at most this share of clean validation images.")
@runner_options
def train_glsnet(as_json: bool, **arguments: Any) -> None:
    """Train a detector from a few example pairs."""
    if arguments["source"] and arguments["embedder"]:
        raise click.UsageError("Give either --from or --embedder.")
    import glsnet_tf

    options = _training_options(arguments)
    run = glsnet_tf.train(options=options, **arguments)
    if as_json:
        _say_json({"run": str(run.folder), **run.config["result"]})
    else:
        _say(glsnet_tf.summary(run))


if __name__ == "__main__":
    main()
