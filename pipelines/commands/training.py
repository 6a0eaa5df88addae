"""What the three training commands share."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from pipelines.commands.printing import say, say_json
from pipelines.runs.run_folder import Run
from pipelines.train.options import TrainingOptions


def run_training(
    train: Callable[..., Run], describe: Callable[[Run], Iterable[str]], as_json: bool, **arguments: Any
) -> None:
    """Call `train` with the shared options gathered in `options`, and print its result or `describe`'s lines."""
    options = TrainingOptions(**{field.name: arguments.pop(field.name) for field in fields(TrainingOptions)})
    run = train(options=options, **arguments)
    if as_json:
        say_json(result_of(run))
    else:
        say(*describe(run))


def result_of(run: Run) -> dict[str, Any]:
    return {"run": str(run.folder), **run.config["result"]}
