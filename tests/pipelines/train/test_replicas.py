"""Training on two logical devices, and on two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import refused

from pipelines.runs.run_folder import CHECKPOINT, Run

# Runs commands with small models, and records each replica's first draws, weights and writes.
HARNESS = """
import hashlib, json, os, shlex, sys
import tensorflow as tf

devices, *commands = sys.argv[1:]
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * int(devices))

import cli
from ganash_tf.baluja import recipes
from pipelines.io import files
from pipelines.train import replicas
from pipelines.train import loop

recipes.PRESETS["default"].update(width=8, crop=16)
loop.CHECKPOINT_SECONDS = 0.3
report, run_loop, open_draft = {"stages": [], "writes": 0}, loop._Loop.run, files._open_draft

def digests(tensors):
    return [hashlib.sha256(tensor.numpy().tobytes()).hexdigest() for tensor in tensors]

def run_and_record(loop):
    run_loop(loop)
    strategy, trainer = replicas.strategy() or tf.distribute.get_strategy(), loop.trainer
    local = strategy.experimental_local_results
    weights = zip(*(local(weight.value) for network in trainer.networks.values() for weight in network.weights))
    report["stages"].append({
        "weights": digests(tf.concat([tf.reshape(part, [-1]) for part in parts], 0) for parts in weights),
        "draws": digests(local(strategy.run(tf.function(lambda: trainer.uniform(8))))),
        "batches": digests(local(replicas.next_batch(loop.batches))),
        "losses": [row["loss"] for row in loop.history.rows],
    })

def count_write(draft, mode):
    report["writes"] += draft.is_relative_to(os.getcwd())
    return open_draft(draft, mode)

loop._Loop.run, files._open_draft = run_and_record, count_write
for command in commands:
    cli.main(shlex.split(command), standalone_mode=False)
print(json.dumps(report))
"""


def launch(devices, *commands, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", HARNESS, str(devices), *commands],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture
def cluster():
    started = []

    def start(*commands):
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            addresses = [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]
        for index in range(2):
            config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            started.append(launch(1, *commands, TF_CONFIG=json.dumps(config), no_grpc_proxy="127.0.0.1"))
        return started[-2:]

    yield start
    for process in started:
        process.kill()


def report_of(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return json.loads(output.splitlines()[-1])


def assert_in_step(*stages):
    """One entry for each worker."""
    merged = {name: [digest for stage in stages for digest in stage[name]] for name in ("weights", "draws", "batches")}
    assert [len(merged["weights"]), *(len(set(digests)) for digests in merged.values())] == [2, 1, 2, 2]


def test_two_devices_stay_in_step_and_learn_as_one_does(photos):
    baluja = f"train-baluja --data {photos} --steps 120 --seed 0"
    # The baseline has batch norm in every network, and clips weights outside the optimiser.
    two = launch(2, f"{baluja} -o two", f"train-ganash --data {photos} --preset steganogan --steps 3 -o ganash")
    (alone,), stages = report_of(launch(1, f"{baluja} -o one"))["stages"], report_of(two)["stages"]
    for stage in stages:
        assert_in_step(stage)
    assert "2 replicas" in Run.open("two", "baluja").config["result"]["device"]
    (start, end), (_, end_alone) = ((np.mean(s["losses"][:5]), np.mean(s["losses"][-30:])) for s in (stages[0], alone))
    assert end < 0.8 * start
    assert end == pytest.approx(end_alone, rel=0.2)


def test_two_workers_stay_in_step_and_resume_after_sigterm(photos, cluster):
    doomed = cluster(f"train-baluja --data {photos} --steps 1000000 -o run")
    while not Path("run/log.csv").exists():
        assert all(worker.poll() is None for worker in doomed), doomed[0].communicate()[1]
        time.sleep(0.1)
    doomed[1].terminate()
    stops = [worker.communicate(timeout=120)[1] for worker in doomed]
    step = int(Run.open("run", "baluja").load_arrays(CHECKPOINT)["step"])
    assert step > 0
    assert all(f"Stopped at step {step}." in errors for errors in stops), stops

    chief, other = map(
        report_of,
        cluster(
            f"train-baluja --resume --steps {step + 100} -o run",
            f"train-ganash --data {photos} --grey --critic-weight 0 --minutes 0.01 -o ganash",
            f"train-glsnet --covers {photos} --embedder lsbm --steps 10 -o detector",
        ),
    )
    assert len(chief["stages"]) == 4
    for stages in zip(chief["stages"], other["stages"], strict=True):
        assert_in_step(*stages)
    losses = chief["stages"][0]["losses"]
    assert np.mean(losses[-30:]) < losses[0]
    assert (chief["writes"] > 0, other["writes"]) == (True, 0)
    assert Run.open("run", "baluja").config["result"]["steps"] == step + 100
    assert Run.open("detector", "glsnet").config["result"]["tested_on"] == "real"


def test_sigterm_stops_a_worker_that_waits_for_the_others(photos, cluster):
    waiting, absent = cluster(f"train-baluja --data {photos} -o run")
    absent.kill()
    assert any(line.startswith("Waiting for the worker at 127.0.0.1:") for line in waiting.stderr)
    waiting.terminate()
    assert "Abort" in waiting.communicate(timeout=60)[1]
    assert not Path("run").exists()


def test_a_broken_cluster_description_gets_one_line(photos):
    assert "TF_CONFIG" in refused("train-baluja", "--data", photos, "-o", "run", env={"TF_CONFIG": "{broken"})
