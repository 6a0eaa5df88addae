"""The one training loop: budget, progress, logs, checkpoints and export, for any `Trainer`."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import keras
import numpy as np

from pipelines.data.batches import Batches, array_batches, tf_batches
from pipelines.errors import StegoError
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices, progress_bar, silenced
from pipelines.train import backend, checkpoints, replicas, stepping
from pipelines.train.history import History
from pipelines.train.planning import Plan
from pipelines.train.trainer import Trainer

CHECKPOINT_SECONDS = 30.0
_LOGGED_ROWS = 200
_MOST_HELD_OUT_PIXELS = 2**19


def train(plan: Plan[Any], build: Callable[[], Trainer], title: str) -> Run:
    """Carry out a plan with the trainer that `build` makes, and return the finished run."""
    device = backend.start() + (f", {replicas.count()} replicas" if replicas.count() > 1 else "")
    notices.info("Training %s on %s.", title, device)
    keras.utils.set_random_seed(plan.seed)
    with replicas.scope():
        trainer, run = build(), plan.run
    step, seconds = checkpoints.restore_checkpoint(trainer, run) if plan.options.resume else (0, 0.0)
    if plan.options.resume:
        notices.info("Resuming from step %d.", step)

    def prepare() -> None:
        run.prepare_folder(clear=not plan.options.resume)
        if not plan.options.resume:
            checkpoints.save_checkpoint(trainer, run, step, seconds)

    def finish() -> None:
        finished = trainer
        if replicas.strategy():  # What is left runs on one device, which mirrored variables would not allow.
            finished = build()
            checkpoints.restore_checkpoint(finished, run)
        finished.settle(loop.batches)
        _publish(plan, finished, {"steps": loop.step, "seconds": round(loop.seconds, 1), "device": device})

    replicas.on_chief(prepare)
    loop = _Loop(plan, trainer, step, seconds)
    with closing(loop.batches):
        loop.run()
        replicas.on_chief(finish)
    return Run.open(run.folder, run.config["kind"])


def _publish(plan: Plan[Any], trainer: Trainer, result: dict[str, Any]) -> None:
    run = plan.run
    result |= _assess(plan, trainer)
    if skipped := sum(len(cropper.skipped) for cropper in (plan.training, plan.held_out) if cropper):
        notices.warning("Files skipped: %d.", skipped)
    checkpoints.save_weights(trainer, run)
    for name, model in trainer.exports().items():
        if backend.on_tensorflow():
            run.save_export(name, backend.export(model))
        else:
            run.export_path(name).unlink(missing_ok=True)
            notices.warning("To export the %s network, run this with --resume on the TensorFlow backend.", name)
    run.config["result"] = result
    run.save_config()


def _batches(plan: Plan[Any], seed: int) -> Batches:
    size, options = plan.recipe.batch_size, plan.options
    if not backend.on_tensorflow():
        return array_batches(plan.training, size, seed)
    return tf_batches(
        plan.training, size, seed, coworkers=options.coworkers, buffer=options.buffer, shard=replicas.shard()
    )


def _assess(plan: Plan[Any], trainer: Trainer) -> dict[str, float]:
    """The trainer's scores on crops of files that it never trained on."""
    cropper = plan.held_out
    if cropper is None:
        return {}
    found = [cropper.crops(index, seed=index) for index in range(len(cropper.files))]
    if sum(map(len, found)) < 2:
        notices.info("There are too few images to hold any out, so the run has no scores.")
        return {}
    crops = np.random.default_rng(0).permutation(np.concatenate(found))[: _MOST_HELD_OUT_PIXELS // cropper.size**2]
    return {f"held_out_{name}": round(value, 5) for name, value in trainer.assess(crops).items()}


class _Loop:
    def __init__(self, plan: Plan[Any], trainer: Trainer, step: int, seconds: float) -> None:
        self.plan, self.trainer, self.step, self.seconds = plan, trainer, step, seconds
        self.history = History(plan.run, step, writes=replicas.is_chief())
        self.saved_step, self.saved_seconds = step, seconds
        # A resumed run must not replay the batches that it began with.
        self.batches = _batches(plan, plan.seed + step)

    @property
    def progress(self) -> float:
        return self.plan.progress(self.step, self.seconds)

    def run(self) -> None:
        try:
            self._take_steps()
        except KeyboardInterrupt:
            self._save()
            notices.warning("Stopped at step %d. Pass --resume to go on.", self.step)
            raise
        else:
            self._save()
        finally:
            self.history.close()

    def _take_steps(self) -> None:
        train_step = stepping.make_step(self.trainer)
        started, row = None, int(self.progress * _LOGGED_ROWS)
        with progress_bar() as bar:
            task = bar.add_task("Training", total=1, detail="")
            while self.progress < 1:
                batch, waited = _timed(lambda: stepping.next_batch(self.batches))
                if started is None:
                    # The first call compiles. XLA says so, and the wait would use up a short budget.
                    with silenced():
                        scalars, seconds = train_step(batch, self.progress, self.seconds)
                    started = time.monotonic() - self.seconds
                else:
                    scalars, seconds = train_step(batch, self.progress, time.monotonic() - started)
                if not all(map(math.isfinite, scalars.values())):
                    raise self._diverged()
                self.history.add({**scalars, "input_wait_ms": 1000 * waited})
                self.step, self.seconds = self.step + 1, seconds
                if int(self.progress * _LOGGED_ROWS) > row:
                    row = int(self.progress * _LOGGED_ROWS)
                    means = self.history.end_row(self.step, self.seconds)
                    detail = "  ".join(f"{name} {means[name]:.3g}" for name in self.trainer.headline)
                    bar.update(task, completed=self.progress, detail=f"step {self.step}  {detail}")
                if self.seconds - self.saved_seconds > CHECKPOINT_SECONDS:
                    self._save()

    def _save(self) -> None:
        self.history.end_row(self.step, self.seconds)
        if replicas.is_chief():
            if not checkpoints.save_checkpoint(self.trainer, self.plan.run, self.step, self.seconds):
                raise self._diverged()
            self.history.save()
        self.saved_step, self.saved_seconds = self.step, self.seconds

    def _diverged(self) -> StegoError:
        return StegoError(
            f"Training diverged at step {self.step + 1}. The checkpoint from step {self.saved_step} is intact: "
            "pass --resume to go on from it, or start again with another --seed."
        )


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started
