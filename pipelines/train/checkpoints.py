"""Moving a trainer's variables to and from a run's plain arrays."""

from collections.abc import Iterator

import keras
import numpy as np
from keras import ops

from pipelines.runs import run_folder
from pipelines.runs.run_folder import Run
from pipelines.train.trainer import Trainer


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


def save_checkpoint(trainer: Trainer, run: Run, step: int, seconds: float) -> bool:
    """Replace the checkpoint, unless a variable is not finite."""
    arrays = {str(index): ops.convert_to_numpy(variable) for index, variable in enumerate(trainer.state())}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        return False
    run.save_arrays(run_folder.CHECKPOINT, {**arrays, "step": step, "seconds": seconds})
    return True


def restore_checkpoint(trainer: Trainer, run: Run) -> tuple[int, float]:
    """The steps taken and the seconds spent so far."""
    arrays = run.load_arrays(run_folder.CHECKPOINT)
    try:
        for index, variable in enumerate(trainer.state()):
            variable.assign(arrays[str(index)])
        return int(arrays["step"]), float(arrays["seconds"])
    except (KeyError, ValueError) as error:
        raise run_folder.damaged(run.folder / run_folder.CHECKPOINT) from error
