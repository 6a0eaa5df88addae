"""Moving a trainer's variables to and from a run's plain arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from pipelines.errors import StegoError
from pipelines.io.files import write_bytes
from pipelines.runs import run_folder
from pipelines.runs.run_folder import Run
from pipelines.train.trainer import Trainer


class Position(NamedTuple):
    """How far a run has come."""

    step: int
    seconds: float
    progress: float  # Through the loss schedules, from 0 to 1.


def _named_weights(networks: dict[str, keras.Model]) -> Iterator[tuple[str, keras.Variable]]:
    for name, network in networks.items():
        for layer in network.layers:
            for weight in layer.weights:
                yield f"{name}/{layer.name}/{weight.name}", weight


def save_weights(trainer: Trainer, run: Run) -> None:
    run.save_arrays(
        run_folder.WEIGHTS, {name: ops.convert_to_numpy(value) for name, value in _named_weights(trainer.networks)}
    )


def load_weights(networks: dict[str, keras.Model], run: Run) -> tuple[int, int]:
    """Copy each of a run's arrays whose name and shape match. Returns how many did, and how many were wanted."""
    stored, wanted = run.load_arrays(run_folder.WEIGHTS), dict(_named_weights(networks))
    matching = [name for name in wanted if name in stored and stored[name].shape == tuple(wanted[name].shape)]
    for name in matching:
        wanted[name].assign(stored[name])
    return len(matching), len(wanted)


def save_checkpoint(trainer: Trainer, run: Run, position: Position) -> bool:
    """Replace the checkpoint, unless a variable is not finite."""
    arrays = {str(index): ops.convert_to_numpy(variable) for index, variable in enumerate(trainer.state())}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        return False
    write_bytes(run.folder / run_folder.CHECKPOINT, run_folder.packed(arrays | position._asdict()))
    return True


def restore_checkpoint(trainer: Trainer, run: Run) -> Position:
    try:
        arrays = run.load_arrays(run_folder.CHECKPOINT)
        for index, variable in enumerate(trainer.state()):
            variable.assign(arrays[str(index)])
        return Position(int(arrays["step"]), float(arrays["seconds"]), float(arrays.get("progress", 0)))
    except (StegoError, KeyError, ValueError, TypeError) as error:
        raise StegoError(
            f"{run.folder / run_folder.CHECKPOINT} is damaged, or does not fit the recipe in {run_folder.CONFIG}. "
            "Undo any edit, or train anew with --force."
        ) from error
