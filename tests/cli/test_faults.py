"""Every command that writes, when the disk fills, the folder is read-only, or the process is stopped."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import STEGO, random_bytes, refused, stego

import ganash_tf

SECRET = b"the pearls are under the stairs"
WRITERS = {
    "encode": "encode --image cover.png --text x -o out/old.png --force",
    "decode": "decode --image message.png -o out/old.png --force",
    "hide": "hide --image cover.png --secret cover.png -o out/old.png --force",
    "reveal": "reveal --image picture.png -o out/old.png --force",
    "compare": "compare --cover cover.png --stego message.png --plot out/old.png --force",
    "make-pairs": "make-pairs --covers cover.png --embedder lsb -o out/pairs",
}
# Sends itself a signal once everything is written, and before the output is in place.
INTERRUPTED = "import os, sys, cli; os.fsync = lambda _: os.kill(os.getpid(), int(sys.argv[1])); cli.main(sys.argv[2:])"


@pytest.fixture(autouse=True)
def inputs(isolated, cover):
    ganash_tf.encode(cover, SECRET + random_bytes(2000), "message.png")
    ganash_tf.hide(cover, cover, "picture.png")
    Path("out").mkdir()
    Path("out/old.png").write_bytes(b"old")


def assert_untouched():
    assert (os.listdir("out"), Path("out/old.png").read_bytes()) == (["old.png"], b"old")


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk(name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "Cannot write" in refused(*WRITERS[name].split(), preexec_fn=limit)
    assert_untouched()


@pytest.mark.parametrize("command", [*WRITERS.values(), "demo -o out/demo"])
def test_a_read_only_folder(command):
    def obey_permissions():
        if os.geteuid() == 0:
            ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE, with which root would ignore them.

    Path("out").chmod(0o555)
    assert "Permission denied" in refused(*command.split(), preexec_fn=obey_permissions)
    assert_untouched()


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"make-pairs"}))
def test_an_output_that_appears_during_the_work_is_kept(name):
    script = "import os, cli; os.fsync = lambda _: open('out/old.png', 'w').write('old'); cli.main()"
    Path("out/old.png").unlink()
    done = subprocess.run([sys.executable, "-c", script, *WRITERS[name].split()[:-1]], capture_output=True)
    assert (done.returncode, b"already exists" in done.stderr) == (1, True)
    assert_untouched()


def test_decoding_to_dev_stdout_appends_to_a_log():
    with open("out/old.png", "ab") as log:
        subprocess.run([*STEGO, "decode", "message.png", "-o", "/dev/stdout", "--force"], stdout=log, check=True)
    assert Path("out/old.png").read_bytes().startswith(b"old" + SECRET)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_during_the_write(name, number):
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, str(number.value), *WRITERS[name].split()], capture_output=True
    )
    assert done.returncode == (-number if number == signal.SIGKILL else 1)
    assert b"Traceback" not in done.stderr
    if (name, number) == ("make-pairs", signal.SIGKILL):  # A folder cannot be without a name.
        assert all(entry.startswith(".stego-") for entry in os.listdir("out/pairs"))
        stego(*WRITERS[name].split())
        assert not list(Path("out/pairs").glob(".stego-*"))
        assert Path("out/old.png").read_bytes() == b"old"
    else:
        assert_untouched()


@pytest.mark.parametrize(
    "command",
    [
        "decode --image message.png -o message.png",
        "reveal --image picture.png -o picture.png",
        "hide --image cover.png --secret picture.png -o picture.png",
        "compare --cover cover.png --stego picture.png --plot cover.png",
    ],
)
def test_an_input_is_never_the_output(command):
    assert "also an input" in refused(*command.split(), "--force")


@pytest.mark.parametrize("command", ["decode --image message.png", "detect cover.png", "capacity --image cover.png"])
def test_standard_output_that_is_full_or_closed(command):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*STEGO, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"Error: No space left on device.\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*STEGO, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_secrets_reach_no_log_and_no_temporary_file():
    Path("temporary").mkdir()
    environment = {"STEGO_PASSWORD": "swordfish", "TMPDIR": str(Path("temporary").absolute())}
    runs = [
        stego("encode", "--image", "cover.png", "--file", "-", stdin=SECRET, env=environment),
        stego("encode", "--image", "cover.png", "--file", "-", stdin=SECRET, env=environment, status=1),
        stego("decode", "--image", "cover.png", env=environment, status=1),
        stego("decode", "-o", "found", env=environment),
    ]
    assert Path("found").read_bytes() == SECRET
    others = [path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "found"]
    seen = b"".join([*others, *(run.stdout + run.stderr for run in runs)])
    assert (b"pearls" in seen, b"swordfish" in seen, os.listdir("temporary")) == (False, False, [])
