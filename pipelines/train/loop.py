"""The one training loop: budget, progress, logs, checkpoints and export, for any `Trainer`."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import keras
import numpy as np
from keras import ops

from pipelines.errors import StegoError
from pipelines.runs import run_folder
from pipelines.terminal import notices, progress_bar, silenced
from pipelines.train import backend, checkpoints, replicas
from pipelines.train.checkpoints import Position
from pipelines.train.history import History
from pipelines.train.planning import Plan
from pipelines.train.trainer import Tensor, Trainer

CHECKPOINT_SECONDS = 30.0
_LOGGED_ROWS = 200
_MOST_HELD_OUT_PIXELS = 2**19


def train(plan: Plan[Any], build: Callable[[], Trainer], title: str) -> dict[str, Any]:
    """Train what `build` makes, and save its weights and exports. Returns the result for `Job.finish`."""
    run = plan.job.run
    device = backend.start() + (f", {replicas.count()} replicas" if replicas.count() > 1 else "")
    notices.info("Training %s on %s.", title, device)
    if plan.job.options.seed is not None and backend.gpu_name() is not None:
        notices.warning("On a GPU, --seed fixes the data and the start, but the weights still differ between runs.")
    with backend.running():
        keras.utils.set_random_seed(plan.seed)
        with replicas.scope():
            trainer = build()
        loop = _Loop(plan, trainer, _starting_position(plan, trainer))
        with closing(loop.batches):
            loop.run()
            result = {"steps": loop.step, "seconds": round(loop.seconds, 1), "device": device}
            if replicas.is_chief():
                if replicas.strategy():  # What is left runs on one device, which mirrored variables would not allow.
                    trainer = build()
                    checkpoints.restore_checkpoint(trainer, run)
                trainer.settle(loop.batches)
                result |= _assess(plan, trainer)
                _save_model(plan, trainer)
    return result


def _starting_position(plan: Plan[Any], trainer: Trainer) -> Position:
    job = plan.job
    if not (job.stored and job.has_checkpoint):
        if replicas.is_chief():
            checkpoints.save_checkpoint(trainer, job.run, Position(0, 0.0, 0.0))
        return Position(0, 0.0, 0.0)
    found = checkpoints.restore_checkpoint(trainer, job.run)
    notices.info("Resuming from step %d.", found.step)
    # A checkpoint without its progress was made under the budget that the run was found with.
    earlier = plan.spent(found.step, found.seconds, job.stored.config["training"])
    return found._replace(progress=found.progress or min(earlier, 1))


def _save_model(plan: Plan[Any], trainer: Trainer) -> None:
    run = plan.job.run
    if skipped := sum(len(cropper.skipped) for cropper in (plan.training, plan.held_out) if cropper):
        notices.warning("Files skipped: %d.", skipped)
    checkpoints.save_weights(trainer, run)
    if backend.current().CAN_EXPORT:
        for name, model in trainer.exports().items():
            run.save(run_folder.export_name(name), backend.current().export(model))
    else:
        run.update(exported=False)
        notices.warning("To export the networks, run this with --resume on the TensorFlow backend.")


def _assess(plan: Plan[Any], trainer: Trainer) -> dict[str, float]:
    """The trainer's scores on crops of files that it never trained on."""
    cropper = plan.held_out
    if cropper is None:
        return {}
    found = [cropper.crops(index, seed=index) for index in range(len(cropper.files))]
    if sum(map(len, found)) < 2:
        notices.info("Too few images were held out, so the run has no scores.")
        return {}
    crops = np.random.default_rng(0).permutation(np.concatenate(found))[: _MOST_HELD_OUT_PIXELS // cropper.size**2]
    return {f"held_out_{name}": round(value, 5) for name, value in trainer.assess(crops).items()}


class _Loop:
    def __init__(self, plan: Plan[Any], trainer: Trainer, start: Position) -> None:
        self.plan, self.trainer, self.step, self.seconds = plan, trainer, start.step, start.seconds
        self.start = self.saved = start
        self.history = History(plan.job.run, start.step, writes=replicas.is_chief())
        # A resumed run must not replay the batches that it began with.
        seed = plan.seed + start.step
        self.batches = backend.current().batches(plan.training, plan.recipe.batch_size, seed, plan.job.options)
        self._log_names: list[str] = []
        self._compiled = backend.current().compiled(self._on_replica, xla=trainer.prefers_xla)
        self._fused = None
        if trainer.steps_per_call > 1 and not replicas.strategy():
            self._fused = backend.current().fused(self._compiled)

    @property
    def spent(self) -> float:
        return self.plan.spent(self.step, self.seconds)

    def progress(self, spent: float) -> float:
        """What the loss schedules follow. A longer budget lowers `spent`, but does not take this back."""
        return min(max(spent, self.start.progress), 1)

    def run(self) -> None:
        try:
            with replicas.stop_requests() as stop_requested:
                self._take_steps(stop_requested)
        except KeyboardInterrupt:
            self._save()
            notices.warning("Stopped at step %d. Pass --resume to go on.", self.step)
            raise
        else:
            self._save()
        finally:
            self.history.close()

    def _take_steps(self, stop_requested: Callable[[], bool]) -> None:
        started, row = None, int(self.spent * _LOGGED_ROWS)
        with progress_bar() as bar:
            task = bar.add_task("Training", total=1, detail="")
            while self.spent < 1:
                batches, waited = _timed(self._next_batches)
                if started is None:
                    # The first call compiles. XLA says so, and the wait would use up a short budget.
                    with silenced():
                        logs, seconds, stop = self._call(batches, self.seconds, stop_requested())
                    started = time.monotonic() - self.seconds
                else:
                    logs, seconds, stop = self._call(batches, time.monotonic() - started, stop_requested())
                for scalars in logs:
                    if not all(map(math.isfinite, scalars.values())):
                        raise self._diverged()
                    self.history.add({**scalars, "input_wait_ms": 1000 * waited / len(logs)})
                    self.step, self.seconds = self.step + 1, seconds
                if stop:
                    raise KeyboardInterrupt
                if int(self.spent * _LOGGED_ROWS) > row:
                    row = int(self.spent * _LOGGED_ROWS)
                    means = self.history.end_row(self.step, self.seconds)
                    detail = "  ".join(f"{name} {means[name]:.3g}" for name in self.trainer.headline)
                    bar.update(task, completed=self.spent, detail=f"step {self.step}  {detail}")
                if self.seconds - self.saved.seconds > CHECKPOINT_SECONDS:
                    self._save()

    def _next_batches(self) -> list[Tensor]:
        """One for each step of the next call, which must not pass a budget in steps."""
        count, budget = self.trainer.steps_per_call if self._fused else 1, self.plan.job.training["steps"]
        return [replicas.next_batch(self.batches) for _ in range(min(count, budget - self.step) if budget else count)]

    def _call(self, batches: list[Tensor], seconds: float, stop: bool) -> tuple[list[dict[str, float]], float, bool]:
        """Take a step on each batch. Returns their logs, the workers' mean clock, and whether any wants to stop."""
        shares = (self.plan.spent(self.step + ahead, self.seconds) for ahead in range(len(batches)))
        states = np.array([[self.progress(s), self.progress(s) - s, seconds, stop] for s in shares], np.float32)
        with replicas.together():
            if self._fused:
                rows = ops.convert_to_numpy(self._fused(ops.stack(batches), ops.convert_to_tensor(states))).tolist()
            else:
                rows = [ops.convert_to_numpy(self._compiled(batches[0], ops.convert_to_tensor(states[0]))).tolist()]
        return [dict(zip(self._log_names, row[:-2], strict=True)) for row in rows], rows[-1][-2], rows[-1][-1] > 0

    def _on_replica(self, batch: Tensor, state: Tensor) -> Tensor:
        self.trainer.progress.assign(state[0])
        self.trainer.rate_lag.assign(state[1])
        logs = self.trainer.train_step(batch)
        self._log_names[:] = logs
        # One tensor, so that a step costs one exchange and one copy from the device.
        return ops.stack([*logs.values(), state[2], state[3]])

    def _save(self) -> None:
        self.history.end_row(self.step, self.seconds)
        position = Position(self.step, self.seconds, self.progress(self.spent))
        if replicas.is_chief():
            if not checkpoints.save_checkpoint(self.trainer, self.plan.job.run, position):
                raise self._diverged()
            self.history.save()
        self.saved = position

    def _diverged(self) -> StegoError:
        return StegoError(
            f"Training diverged at step {self.step + 1}. The checkpoint from step {self.saved.step} is intact: "
            "pass --resume to go on from it, or start again with another --seed."
        )


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started
