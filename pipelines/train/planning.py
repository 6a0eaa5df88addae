"""What a training command will do, settled from its arguments and any earlier run. Every model plans through here.

A training function has this shape:

    with open_job(KIND, output, options, choices) as job:  # Locks the folder, and reads a run to resume.
        job.begin(recipe, split)                           # The first write.
        result = loop.train(Plan(job, recipe, cropper), build, title)
        return job.finish(result)                          # The model becomes usable.
"""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

from pipelines.data.batches import Cropper
from pipelines.data.datasets import DATA_SETS, all_image_files, source_names
from pipelines.errors import StegoError, wrong_type
from pipelines.io.files import StrPath
from pipelines.runs import config as configs
from pipelines.runs import run_folder, workspace
from pipelines.runs.config import Training
from pipelines.runs.run_folder import Run
from pipelines.runs.stored_split import StoredSplit
from pipelines.runs.workspace import Kind
from pipelines.terminal import notices
from pipelines.train import backend, replicas
from pipelines.train.options import TrainingOptions

Data = StrPath | Sequence[StrPath]

_HELD_OUT_EVERY = 16
_MOST_HELD_OUT = 64


class Recipe(Protocol):
    """What the loop needs of any model's recipe, which is a dataclass."""

    @property
    def channels(self) -> int: ...
    @property
    def crop(self) -> int: ...
    @property
    def batch_size(self) -> int: ...


R = TypeVar("R", bound=Recipe)


class Job:
    """One training command's hold on a run folder. `open_job` makes it."""

    def __init__(self, kind: Kind, folder: Path, options: TrainingOptions, stored: Run | None, *, taken: bool) -> None:
        self.kind, self.folder, self.options = kind, folder, options
        self.stored = stored  # The run that is being resumed, as it was found.
        self.split = StoredSplit.load(stored.folder) if stored else None
        self.has_checkpoint = bool(stored and (stored.folder / run_folder.CHECKPOINT).exists())
        if stored and "result" in stored.config and not self.has_checkpoint:
            raise StegoError(f"{stored.folder} has no {run_folder.CHECKPOINT} to resume from. Copy the whole run.")
        # Whether the folder holds a run that must outlast this one's training.
        self._replaces = stored.finished if stored else taken
        seed = replicas.from_chief(secrets.randbelow(2**31) if options.seed is None else options.seed)
        fresh = configs.new(kind.name, {"seed": seed, "steps": None, "minutes": None})
        self.run = Run(stored.folder, configs.continued(stored.config)) if stored else Run(folder, fresh)
        if options.steps or options.minutes:
            self.record(steps=options.steps, minutes=options.minutes)

    @property
    def training(self) -> Training:
        return self.run.config["training"]

    def record(self, **settings: Any) -> None:
        """Set entries of the config's `training` section."""
        self.run.update(training=cast(Training, {**self.training, **settings}))

    def default_budget(self, *, steps: int | None = None, minutes: float | None = None) -> None:
        """The budget for a run that has been given none."""
        if not (self.training["steps"] or self.training["minutes"]):
            self.record(steps=steps, minutes=minutes)

    def recipe(self, recipe_type: type[R], make: Callable[[], R]) -> R:
        """The resumed run's recipe or a new one, with the batch size that the options ask for."""
        recipe: Any = self.stored.recipe(recipe_type) if self.stored else make()
        return replace(recipe, batch_size=self.options.batch_size or recipe.batch_size)

    def sources(self, name: str, given: list[str]) -> list[str]:
        """The paths of the setting `name`: those given now, or else the stored ones, found from any directory."""
        if given or not self.stored:
            self.record(**{name: [os.path.abspath(p) if self.stored and os.path.exists(p) else p for p in given]})
            return given
        stored = self.training.get(name, [])
        if not (isinstance(stored, list) and all(isinstance(path, str) for path in stored)):
            raise StegoError(f"`{name}` in {self.stored.folder / run_folder.CONFIG} must be a list of paths.")
        return list(map(self.locate, stored))

    def locate(self, path: str) -> str:
        """A stored path. A relative one is sought from where the run began, from here, and from above the run."""
        directories = [self.split.directory] if self.split else []
        directories += [os.getcwd(), *([] if path in DATA_SETS else map(str, self.folder.resolve().parents))]
        for directory in directories:
            if Path(directory, path).exists():
                return path if directory == os.getcwd() else str(Path(directory, path))
        if path not in DATA_SETS:
            raise StegoError(f"{path}, which {self.folder} trained on, is gone. Give its new place with --resume.")
        return path

    def starting_run(self, init: StrPath | None) -> Run | None:
        """The run to fine-tune. A resumed run needs it only if it was stopped before its first checkpoint."""
        if self.has_checkpoint and init is not None and "init" not in self.training:
            raise StegoError(f"{self.folder} was started without --init. Resume it so, or start a new run.")
        if self.has_checkpoint or (init is None and "init" not in self.training):
            return None
        if init is None:
            init = self.locate(path_name("init", self.training["init"]))
        else:
            self.record(init=path_name("init", init))
        if self.folder.resolve() == Path(init).resolve():
            raise StegoError(f"{init} is also the output. Fine-tune into another folder.")
        return run_folder.finished_replacement(Path(init), self.kind.name) or Run.open(init, self.kind.name)

    @property
    def is_done(self) -> bool:
        """Whether a finished run is being resumed just as it is, which leaves nothing to train."""
        if not (self.stored and self.stored.finished and configs.is_unedited(self.stored.config)):
            return False
        before = self.stored.config["training"]
        return (before["steps"], before["minutes"]) == (self.training["steps"], self.training["minutes"])

    def leave_checkpoint(self) -> None:
        """For a run without a network, so that it can be resumed like any other."""
        self.run.save_arrays(run_folder.CHECKPOINT, {})

    def begin(self, recipe: Any, split: StoredSplit | None = None) -> None:
        """Store the plan. `split` is needed unless the run has one already."""
        backend.start()  # If Keras cannot start, nothing is left behind.
        self.run.update(recipe=asdict(recipe))
        if self._replaces:
            self.run = Run(self.folder / run_folder.NEXT, self.run.config)

        def write() -> None:
            if self._replaces:
                workspace.start_replacement(self.folder, self.kind, resumed=self.stored is not None)
            # `earlier` counts the models that this one follows on from. A run started anew has none.
            if self.stored and self.kind.keeps_earlier:
                self.run.update(earlier=self.stored.config.get("earlier", 0) + self._replaces)
            self.run.folder.mkdir(exist_ok=True)
            self.run.save_config()
            if split:
                split.save(self.run.folder)

        replicas.from_chief(0)  # Every worker has read the folder before the chief changes it.
        replicas.on_chief(write)

    def stage(self, name: str, *, steps: int) -> "Job":
        """The job of one of the kind's inner runs, once this job has begun. It shares the lock, seed and minutes."""
        options = replace(self.options, steps=steps, minutes=self.training["minutes"], seed=self.training["seed"])
        stored = self._stored_stage(name)
        if stored and "result" in stored.config:  # Only its export is missing, so it takes no more steps.
            options = replace(options, steps=None, minutes=None)
        return Job(self.kind.stages[name], self.run.folder / name, options, stored, taken=False)

    def finished_stage(self, name: str) -> Run | None:
        """An inner run to which this backend has nothing to add."""
        run = self._stored_stage(name)
        if run and "result" in run.config:
            return run if self.kind.stages[name].has_model(run.folder) or not backend.current().CAN_EXPORT else None
        return None

    def _stored_stage(self, name: str) -> Run | None:
        folder = self.run.folder / name
        return Run.open(folder, self.kind.stages[name].name) if (folder / run_folder.CONFIG).exists() else None

    def finish(self, result: Mapping[str, Any]) -> Run:
        """Store the result, which makes the new model the run's. Only the chief's result counts."""

        def write() -> None:
            self.run.update(result=dict(result))
            if self.run.finished and self.run.folder != self.folder and self.run.config.get("earlier"):
                self._keep_earlier_model(result["steps"])
            self.run.save_config()
            workspace.promote(self.folder, self.kind)

        replicas.on_chief(write)
        waiting = self.run.folder if (self.run.folder / run_folder.CONFIG).exists() else self.folder
        run = Run.open(waiting, self.kind.name)
        replicas.from_chief(0)
        return run

    def _keep_earlier_model(self, steps: int) -> None:
        old, count = Run.open(self.folder, self.kind.name, edited=True), self.run.config["earlier"]
        # If no step was taken, it is the same model. If it was never exported, it wrote no stegos.
        if old.config.get("result", {}).get("steps") == steps or not self.kind.has_model(self.folder):
            self.run.update(earlier=count - 1)
        else:
            workspace.keep_earlier(old, self.kind, count)


@contextlib.contextmanager
def open_job(kind: Kind, output: StrPath, options: TrainingOptions | None, choices: Mapping[str, Any]) -> Iterator[Job]:
    """Lock the folder `output`, and settle whether its run is new, replaced or resumed.

    `choices` are what the user asked for, None where left alone. A resumed run must agree with them.
    """
    options = TrainingOptions() if options is None else options
    if not isinstance(options, TrainingOptions):
        raise wrong_type("options", options, "a TrainingOptions")
    folder = Path(path_name("output", output))
    if options.resume and not workspace.was_started(folder) and not (folder / run_folder.CONFIG).exists():
        raise StegoError(f"{folder} is not a run folder, so there is nothing to resume. Leave out --resume.")
    # The workers of a cluster share the chief's lock.
    with workspace.claimed(folder) if replicas.is_chief() else contextlib.nullcontext():
        replicas.on_chief(lambda: workspace.promote(folder, kind))
        taken = workspace.holds_run(folder, kind)
        if taken and not (options.resume or options.force):
            raise StegoError(f"{folder} already holds a run. Pass --resume to go on with it, or --force to replace it.")
        if options.resume and not taken:
            notices.warning("%s was stopped before it stored anything. Starting with this command's options.", folder)
        stored = _run_to_resume(folder, kind, {**choices, "seed": options.seed}) if options.resume and taken else None
        yield Job(kind, folder, options, stored, taken=taken)


def _run_to_resume(folder: Path, kind: Kind, choices: Mapping[str, Any]) -> Run:
    replacement = folder / run_folder.NEXT
    run = Run.open(replacement if (replacement / run_folder.CONFIG).exists() else folder, kind.name, edited=True)
    if not configs.is_unedited(run.config):
        notices.warning("%s was edited. Resuming with the values that it has now.", run.folder / run_folder.CONFIG)
    stored: dict[str, Any] = {**run.config["training"], **run.config["recipe"]}
    TrainingOptions(*(run.config["training"].get(name) for name in ("steps", "minutes", "seed")))  # type: ignore[arg-type]
    for name, value in choices.items():
        if value is not None and stored.get(name) != value:
            raise StegoError(f"{folder} was started with {name} {stored.get(name)}. Resume it so, or start a new run.")
    return run


def path_name(name: str, path: object) -> str:
    """An argument that must be one path, as text."""
    if not (isinstance(path, str | os.PathLike) and isinstance(text := os.fspath(path), str)):
        raise wrong_type(name, path, "a path")
    return text


def chosen(choices: Mapping[str, Any]) -> dict[str, Any]:
    """The choices that the user made."""
    return {name: value for name, value in choices.items() if value is not None}


@dataclass(frozen=True)
class Plan(Generic[R]):
    """One pass of the training loop, for a job that has begun."""

    job: Job
    recipe: R
    training: Cropper
    held_out: Cropper | None = None
    time_share: float = 1.0  # Of a budget in minutes, for a command that has other work to fit into it.

    @property
    def seed(self) -> int:
        return self.job.training["seed"]

    def spent(self, step: int, seconds: float, budget: Training | None = None) -> float:
        """The share of the budget spent: the run's own, unless another is given."""
        budget = budget or self.job.training
        steps, minutes = budget["steps"], budget["minutes"]
        return max(step / steps if steps else 0, seconds / 60 / minutes / self.time_share if minutes else 0)


def plan_on_images(job: Job, recipe: R, data: Data, cutter: type[Cropper] = Cropper) -> Plan[R]:
    """Begin a job that trains on crops of plain images, with a few files held out for its scores."""
    sources = job.sources("data", source_names(data))
    if not sources:
        raise StegoError("Training needs images. Pass --data with a folder or a data set's name.")
    files, held_out, split = all_image_files(sources), [], None
    if job.split:
        parts, excluded = job.split.find(files)
        held_out = [entry[0] for entry in parts.get("held_out", ())]
    else:
        if job.has_checkpoint:
            notices.warning("%s did not store which files it held out, so it gets no scores.", job.folder)
        else:
            held_out = files[_HELD_OUT_EVERY - 1 :: max(_HELD_OUT_EVERY, len(files) // _MOST_HELD_OUT)]
        split, excluded = StoredSplit.of({"held_out": [(file,) for file in held_out]}), set(held_out)
    cropper = cutter([file for file in files if file not in excluded], recipe.crop, recipe.channels)
    cropper.require_usable_file()
    job.begin(recipe, split)
    return Plan(job, recipe, cropper, cutter(held_out, recipe.crop, recipe.channels))
