"""Arguments, locales and standard streams, as shells hand them over."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import refused, stego

import cli
import ganash_tf


def test_the_image_may_be_a_plain_argument(cover):
    ganash_tf.encode(cover, "plain", "message.png")
    ganash_tf.hide(cover, cover, "picture.png")
    assert stego("decode", "message.png").stdout == b"plain"
    assert stego("reveal", "picture.png").stdout == b"secret.png\n"
    assert b"not both" in stego("decode", "message.png", "--image", cover, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "encode --image cover.png --text a --text b",
        "encode --image cover.png --text x -o a.png --output=b.png",
        "decode --image cover.png --image cover.png",
        "train-ganash --data . -o run --steps 1 --steps 2",
    ],
)
def test_a_repeated_option_is_wrong_usage(cover, command):
    assert b"only once" in stego(*command.split(), status=2).stderr
    assert os.listdir() == [cover]


def test_an_option_that_takes_a_list_takes_several_values(cover):
    shutil.copy(cover, "other.png")
    assert (
        stego("make-pairs", "--covers", cover, "other.png", "--embedder", "lsb", "-o", "to").stdout == b"to: 2 pairs\n"
    )


def test_on_windows_paths_are_expanded_and_text_is_not(cover, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["stego", *arguments])
        cli.main(standalone_mode=False)

    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("pipelines.io.shell.ON_WINDOWS", True)
    for name in ("commands.parsing.show_notices", "commands.process.prepare", "io.streams.prepare"):
        monkeypatch.setattr(f"pipelines.{name}", lambda *_: None)  # Their effects would outlast the test.
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for text in ("a$$b%%c $HOME", "*.png", "~"):
        run("encode", "--image", "~/cover.png", "--text", text, "--force")
        assert ganash_tf.decode("stego.png") == text.encode()
    capsys.readouterr()
    run("detect", "*.png", "--json")
    assert len(capsys.readouterr().out.splitlines()) == 2


@pytest.mark.parametrize("encoding", ["cp1252", "koi8-r", "ascii"])
def test_output_that_the_locale_cannot_spell(cover, encoding):
    shutil.copy(cover, "写真.png")
    environment = {"PYTHONIOENCODING": encoding}
    assert b".png" in stego("detect", "写真.png", env=environment).stdout
    assert b"128x96" in stego("hide", "--image", cover, "--secret", cover, "-o", "写.png", env=environment).stdout


def test_closed_standard_streams(cover):
    def closed(*numbers):
        return {"preexec_fn": lambda: [os.close(number) for number in numbers]}

    stego("encode", "--image", cover, "--text", "kept", **closed(0, 1, 2))
    assert stego("decode", **closed(0, 2)).stdout == b"kept"
    assert "Standard output is closed" in refused("decode", **closed(1))
    assert "Standard input is closed" in refused("encode", "--image", cover, "--file", "-", "--force", **closed(0))


def test_make_pairs_takes_a_jpeg_quality(cover):
    for quality in (50, 95):
        stego("make-pairs", "--covers", cover, "--embedder", "nsf5:0.2", "--quality", quality, "-o", quality)
    assert Path("95/cover/cover.jpg").stat().st_size > 2 * Path("50/cover/cover.jpg").stat().st_size
