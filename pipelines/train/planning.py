"""What a training command will do, settled from its arguments and any earlier run before Keras loads."""

import dataclasses
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pipelines.data.batches import Cropper
from pipelines.data.datasets import all_image_files, source_names
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs import run_folder
from pipelines.runs.run_folder import Run
from pipelines.train import replicas

_HELD_OUT_EVERY = 16
_MOST_HELD_OUT = 64


@dataclass(frozen=True)
class TrainingOptions:
    """Training stops at `steps` or after `minutes`, whichever comes first; with neither, at the preset's steps."""

    steps: int | None = None
    minutes: float | None = None
    seed: int | None = None
    coworkers: int = 4
    buffer: int = 8
    resume: bool = False
    force: bool = False
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name in ("steps", "minutes", "coworkers", "buffer"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise StegoError(f"--{name} must be above zero.")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise StegoError(f"--seed must be from 0 to {2**31 - 1}.")


class Recipe(Protocol):
    """What the runner needs of any model's recipe, which is a dataclass."""

    @property
    def channels(self) -> int: ...
    @property
    def crop(self) -> int: ...
    @property
    def batch_size(self) -> int: ...


R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True)
class Plan(Generic[R]):
    run: Run
    recipe: R
    options: TrainingOptions
    training: Cropper
    held_out: Cropper | None = None
    time_share: float = 1.0  # Of a budget in minutes, for a command that has other work to fit into it.

    @property
    def seed(self) -> int:
        return int(self.run.config["training"]["seed"])

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget spent."""
        steps, minutes = (self.run.config["training"][name] for name in ("steps", "minutes"))
        return float(max(step / steps if steps else 0, seconds / 60 / minutes / self.time_share if minutes else 0))


def settle_run(kind: str, output: StrPath, options: TrainingOptions, choices: dict[str, Any]) -> Run:
    """The run to resume, or a new one whose recipe is still empty. Nothing is written yet.

    `choices` are what the user asked for, None where left alone. A resumed run must agree with them.
    """
    if options.resume:
        run = Run.open(output, kind)
        _check_unchanged(run, {**choices, "seed": options.seed})
    else:
        _check_free(Path(output), kind, options.force)
        seed = replicas.from_chief(secrets.randbelow(2**31) if options.seed is None else options.seed)
        training = {"seed": seed, "steps": None, "minutes": None}
        run = Run(Path(output), {"version": run_folder.VERSION, "kind": kind, "recipe": {}, "training": training})
    if options.steps or options.minutes:
        run.config["training"].update(steps=options.steps, minutes=options.minutes)
    return run


def plan_training(
    kind: str,
    recipe_type: type[R],
    make_recipe: Callable[..., R],
    choices: dict[str, Any],
    data: StrPath | Sequence[StrPath],
    output: StrPath,
    options: TrainingOptions,
) -> Plan[R]:
    """The plan of a model that trains on crops of plain images."""
    run = settle_run(kind, output, options, choices)
    settings = run.config["training"]
    if not options.resume:
        made: Any = make_recipe(**{name: value for name, value in choices.items() if value is not None})
        run.config["recipe"] = dataclasses.asdict(made)
        if not (options.steps or options.minutes):
            settings["steps"] = made.steps
    recipe: R = run.recipe(recipe_type)
    settings["data"] = source_names(data) or settings.get("data")
    if not settings["data"]:
        raise StegoError("Training needs images. Pass --data with a folder or a data set's name.")

    files = all_image_files(settings["data"])
    held_out = files[_HELD_OUT_EVERY - 1 :: max(_HELD_OUT_EVERY, len(files) // _MOST_HELD_OUT)]
    excluded = set(held_out)
    cropper = Cropper([file for file in files if file not in excluded], recipe.crop, recipe.channels)
    cropper.require_usable_file()
    return Plan(run, recipe, options, cropper, Cropper(held_out, recipe.crop, recipe.channels))


def _check_unchanged(run: Run, choices: dict[str, Any]) -> None:
    stored = {**run.config["training"], **run.config["recipe"]}
    for name, value in choices.items():
        if value is not None and stored[name] != value:
            raise StegoError(f"{run.folder} was started with {name} {stored[name]}. Resume it so, or start a new run.")


def _check_free(folder: Path, kind: str, force: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / run_folder.CONFIG).exists():
        raise StegoError(f"{folder} exists and is not a run. Choose a new or empty folder.")
    Run.open(folder, kind)
    if not force:
        raise StegoError(f"{folder} already holds a run. Pass --resume to go on with it, or --force to replace it.")
