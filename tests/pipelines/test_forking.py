"""Many items go to copies of the process, but only where that is safe, and no copy outlives the command."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

START = """
import os, signal, threading, time
from pipelines import forking, parallel
parallel.core_count, parent = lambda: 2, os.getpid()
def run(function, count=40):
    return parallel.map_on_all_cores(function, range(count), may_fork=True)
def forked(count=40):
    return parent not in run(lambda _: os.getpid(), count)
"""


def printed(script):
    """It returns only once every process has closed the output, so a copy that stays behind fails the test."""
    command = [sys.executable, "-c", START + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30, cwd=Path(__file__).parents[2])
    return done.stdout + done.stderr


def test_results_come_in_order_from_workers_with_one_core():
    found = printed("forking.allow(); print(run(lambda n: (n, os.getpid() != parent, parallel.free_cores()), 200))")
    assert found == f"{[(number, True, 1) for number in range(200)]}\n"


@pytest.mark.parametrize(
    "script",
    [
        "print(forked())",
        "forking.allow(); print(forked(20))",
        "forking.allow(); threading.Thread(target=time.sleep, args=[9], daemon=True).start(); print(forked())",
        "forks = [os.fork]\ndef fork():\n if forks: return forks.pop()()\n raise BlockingIOError\n"
        "os.fork = fork; forking.allow(); print(forked())",
    ],
    ids=["a library", "few items", "another thread", "the second fork fails"],
)
def test_threads_do_the_work_where_forking_is_unsafe_or_useless(script):
    assert printed(script) == "False\n"


@pytest.mark.parametrize(
    ("action", "ending"),
    [
        ("1 / 0", "division by zero\n"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "Use fewer cores.\n"),
        ("os.kill(parent, signal.SIGKILL)", ""),
    ],
    ids=["an error", "a killed worker", "a killed parent"],
)
def test_a_failure_ends_everything(action, ending):
    found = printed(f"forking.allow(); run(lambda n: n == 20 and {action}); print('done')")
    assert found.endswith(ending)
    assert not found.startswith("done")
