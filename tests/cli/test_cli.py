"""`encode`, `decode`, `capacity`, `demo` and the help, as real processes."""

import json
import os
import pty
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from conftest import STEGO, random_bytes, refused, stego
from PIL import Image

import cli
import ganash_tf


def on_terminal(*arguments, answers=()):
    """What a command shows on a terminal of its own, with each answer typed after a prompt."""
    parent, child = pty.openpty()
    process = subprocess.Popen([*STEGO, *arguments], stdin=child, stdout=child, stderr=child, start_new_session=True)
    os.close(child)
    shown, answers = b"", list(answers)
    try:
        while piece := os.read(parent, 4096):
            shown += piece
            if answers and shown.endswith(b": "):
                os.write(parent, answers.pop(0) + b"\n")
    except OSError:  # How Linux says that the other side has closed.
        pass
    os.close(parent)
    return process.wait(), shown.decode()


def test_encode_then_bare_decode(cover):
    assert b"anyone with this tool can read" in stego("encode", "--image", cover, "--text", "msg").stderr
    done = stego("decode")
    assert (done.stdout, done.stderr) == (b"msg", b"")


def test_files_and_standard_input(cover):
    message = b"\xef\xbb\xbfline\r\n\0" + random_bytes(2000)
    Path("letter").write_bytes(message)
    stego("encode", "--image", cover, "--file", "letter", "-o", "a.PNG")
    stego("encode", "--image", cover, "--file", "-", "-o", "b.png", stdin=message)
    assert stego("decode", "--image", "a.PNG").stdout == message
    stego("decode", "--image", "b.png", "-o", "copy")
    assert Path("copy").read_bytes() == message
    assert Path("copy").stat().st_mode & 0o077 == 0


def test_password_is_the_same_from_a_windows_file_the_environment_and_the_keyboard(cover):
    Path("password.txt").write_bytes("\ufeffcafe\u0301\r\n \r\n".encode())
    assert (
        b"No password"
        not in stego("encode", "--image", cover, "--text", "hi", "--password-file", "password.txt").stderr
    )
    assert stego("decode", env={"STEGO_PASSWORD": "caf\u00e9"}).stdout == b"hi"
    assert on_terminal("decode", "--ask-password", answers=["café".encode()]) == (0, "Password: \r\nhi\r\n")
    assert "password may be wrong" in refused("decode", env={"STEGO_PASSWORD": "cafe"})


def test_mistyped_password_is_caught(cover):
    status, shown = on_terminal("encode", "--image", cover, "--text", "x", "--ask-password", answers=[b"one", b"two"])
    assert (status, Path("stego.png").exists()) == (1, False)
    assert "differ" in shown


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n", "empty"), (b"pw \r\n", "space"), ("pw".encode("utf-16"), "UTF-8"), (b"one\ntwo\n", "single line")],
)
def test_unclear_password_files_are_refused(cover, content, cause):
    Path("password.txt").write_bytes(content)
    assert cause in refused("encode", "--image", cover, "--text", "x", "--password-file", "password.txt")


def test_a_terminal_gets_only_text(small):
    ganash_tf.encode(small, "a\x1b[2Jb\tc\nd\u202e", "text.png")
    ganash_tf.encode(small, b"\xff\xfe", "binary.png")
    assert on_terminal("decode", "--image", "text.png") == (0, "a\\x1b[2Jb\tc\r\nd\\u202e\r\n")
    status, shown = on_terminal("decode", "--image", "binary.png")
    assert status == 1
    assert "-o FILE" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("encode --image cover.png --file long.bin", "needs 99999 bytes"),
        ("encode --image tiny.png --text x", "too small"),
        ("capacity --image tiny.png", "too small"),
        ("encode --image long.bin --text x", "not an image"),
        ("encode --image missing.png --text x", "No such file"),
        ("encode --image cover.png --file missing.txt", "No such file"),
        ("encode --image cover.png --text x -o x.JPG --model paper", "--model is for"),
        ("encode --image cover.png --text x --keep-metadata", "Only a JPEG"),
        ("encode --image cover.png --text x -o x.gif", "PNG"),
        ("encode --image cover.png --text x -o tiny.png", "--force"),
        ("encode --image cover.png --text x -o cover.png --force", "also an input"),
        ("encode --image cover.png --file tiny.png -o tiny.png --force", "also an input"),
        ("encode --image cover.png --text x -o no/x.png", "does not exist"),
        ("encode --image cover.png --text x --model .", "not a run"),
        ("decode --image cover.png -o out.txt", "No message"),
        ("decode --image tiny.png", "No message"),
        ("decode --image \x1b[2J.png", "\\x1b[2J.png"),
    ],
)
def test_bad_input_gets_one_line(cover, arguments, cause):
    Path("long.bin").write_bytes(random_bytes(99999))
    Image.fromarray(np.zeros((4, 4, 3), np.uint8)).save("tiny.png")
    assert cause in refused(*arguments.split())


def test_wrong_usage_exits_with_two(cover):
    for arguments in ([], ["--text", "a", "--file", "b"]):
        assert b"either --text or --file" in stego("encode", "--image", cover, *arguments, status=2).stderr


def test_capacity(cover, small):
    found, size = json.loads(stego("capacity", "--image", cover, "--json").stdout), ganash_tf.capacity(small)
    assert found["bytes"] == found["carriers"]["png"]["bytes"] == size
    assert found["carriers"]["jpeg"].keys() == {"bytes", "discreet_bytes"}
    assert stego("capacity", "--image", cover).stdout.startswith(b"%d bytes\n" % size)


def test_demo():
    shown = dict(re.findall(r"(.+?)  +(.+)", stego("demo").stdout.decode()))
    assert "usual café" in shown["Recovered"]
    assert shown["Chat app"].startswith(shown["Recovered"])
    assert shown["Detect"] == (
        "cover.png not flagged, lsb.png flagged, stego.png flagged, received.jpg flagged, password.png not flagged"
    )
    assert ganash_tf.decode("stego-demo/received.jpg").decode() == shown["Recovered"]
    assert Image.open(shown["Picture"]).width > 1500
    assert "--force" in refused("demo")


def test_each_command_shows_an_example():
    for name in cli.main.commands.keys() - {"data"}:
        assert f"  stego {name}".encode() in stego(name, "--help").stdout


def test_only_training_imports_tensorflow(cover, photos):
    script = f"""
import sys, cli
for command in ["demo", "capacity --image cover.png", "encode --image cover.png --text x", "decode -o message",
                "hide --image cover.png --secret cover.png --force", "reveal", "data list", "detect cover.png",
                "compare --cover cover.png --stego stego.png --plot plot.png",
                "make-pairs --covers {photos} --embedder ganash:1 -o pairs"]:
    cli.main(command.split(), standalone_mode=False)
print({{"tensorflow", "keras", "tensorboard"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script]).endswith(b"set()\n")


def test_version_and_shell_completion():
    def completions(words):
        environment = {"_STEGO_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return subprocess.check_output([Path(sys.executable).with_name("stego")], env=os.environ | environment).split()

    assert version("stego").encode() in stego("--version").stdout
    assert completions("stego enc") == [b"plain,encode"]
    assert completions("stego train-glsnet --detector srnet-") == [b"plain,srnet-lite"]
    assert completions("stego encode --file le") == [b"file,le"]


def test_several_files_and_a_folder(cover):
    Path("folder").mkdir()
    for name in ("a", "b", "folder/c"):
        Path(name).write_text(name)
    stego("encode", "--image", cover, "--file", "a", "b", "--file", "folder")
    assert "holds 3 files. Use --into" in refused("decode")
    assert stego("decode", "--into", "got").stdout.split() == [b"got/a", b"got/b", b"got/folder/c"]
    assert Path("got/folder/c").read_text() == "folder/c"
    assert "in the way" in refused("decode", "--into", "got")
    stego("decode", "--into", "got", "--force", status=2)
    stego("encode", "--image", cover, "a", "--file", "b", status=2)


def test_a_picture_with_a_password(cover):
    Path("password.txt").write_text("swordfish")
    assert stego("hide", "--image", cover, "--secret", cover, "--password-file", "password.txt").stderr == b""
    assert "may need a password" in refused("reveal")
    assert stego("reveal", env={"STEGO_PASSWORD": "swordfish"}).stdout == b"secret.png\n"
