"""Fuzz one parser under atheris, which must be installed. Inputs that fail are saved in FOLDER, beside the corpus."""

import contextlib
import hashlib
import importlib
import logging
import os
import resource
import signal
import time
import traceback
import warnings
from pathlib import Path

import atheris
import click

from pipelines import compiling
from pipelines.errors import StegoError

from . import loops

# Each target's module, and the longest input.
TARGETS = {
    **dict.fromkeys(("grouped", "layered", "paper", "robust", "label"), ("headers", 600)),
    "bundle": ("bundles", 4096),
    **dict.fromkeys(("coefficients", "png", "jpeg", "tiff", "containers"), ("files", 8192)),
}
MOST_SECONDS, MOST_BYTES = 5, 2**30  # Of CPU time for one input, and of memory.
# Atheris 3.0 never frees the result of comparing arrays, which these do all the time. They run, but are not traced.
_ARITHMETIC = [
    *(f"ganash_tf.coding.{name}" for name in ("correction", "layers", "mending", "polar")),
    "ganash_tf.carriers.robust.trust",
    "pipelines.data.keyed_order",
]


class TooSlowError(BaseException):
    """No handler in the product may catch it."""


def _too_slow(*_):
    raise TooSlowError


class Campaign:
    def __init__(self, name, target, folder, seconds):
        self.name, self.target, self.folder = name, target, folder
        self.runs, self.slowest, self.findings = 0, 0, set()
        self.end = time.process_time() + seconds

    def run(self, data):
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            self.target(data)
        except StegoError:
            pass
        except (Exception, TooSlowError) as error:
            self._record(error, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.runs, self.slowest = self.runs + 1, max(self.slowest, time.process_time() - started)
        if started > self.end:
            print(f"{self.name}: {self.runs:,} inputs, slowest {self.slowest:.2f} s, {len(self.findings)} findings")
            os._exit(bool(self.findings))  # libFuzzer itself only counts wall time.

    def _record(self, error, data):
        """One input for each place that fails."""
        last = traceback.extract_tb(error.__traceback__)[-1]
        if (place := (type(error), last.filename, last.lineno)) not in self.findings:
            self.findings.add(place)
            file = self.folder / f"{self.name}-{hashlib.sha256(data).hexdigest()[:8]}"
            file.write_bytes(data)
            print(f"Finding in {file}:", *traceback.format_exception(error))


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(TARGETS))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--seconds", default=180, show_default=True, help="Of CPU time.")
def main(name, folder, seconds):
    logging.disable()
    warnings.simplefilter("ignore")
    with atheris.instrument_imports(include=["ganash_tf", "glsnet_tf", "pipelines", "reedsolo"], exclude=_ARITHMETIC):
        module = importlib.import_module(f".{TARGETS[name][0]}", __package__)
    compiling.run = loops.compiled
    os.fsync = lambda _: None  # Restoring a bundle would mostly wait for the disk.
    target, corpus = getattr(module, name), folder / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(module.SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
        with contextlib.suppress(StegoError):
            target(seed)  # Loading and compiling do not count against an input's time.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, _too_slow)
    options = [f"-max_len={TARGETS[name][1]}", f"-artifact_prefix={folder}/", "-verbosity=0"]
    atheris.Setup([name, str(corpus), *options], Campaign(name, target, folder, seconds).run)
    atheris.Fuzz()


main()
