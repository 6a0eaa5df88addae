"""Which model writes an image and which may read it: the shipped ones by id, or a user's run."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.io.images import Picture
from pipelines.runs.run_folder import Run

CUSTOM_ID = 0


class _Model(Protocol):
    channels: int


M = TypeVar("M", bound=_Model)


@dataclass(frozen=True)
class Selection(Generic[M]):
    """The shipped models, or the one in a user's run."""

    models: list[M]
    run: StrPath | None = None
    earlier: Callable[[], Iterable[M]] = tuple  # The run's models from before it was resumed. They only read.

    def writer(self, cover: Picture) -> M:
        """The newest model that keeps a grey cover grey and a colour cover in colour."""
        for model in reversed(self.models):
            if model.channels == cover.channels:
                return model
        found, wanted = ("grey", "colour") if cover.channels == 1 else ("colour", "grey")
        raise StegoError(f"{cover.name} is {found}, but {self.run} is a {wanted} model. Use a {wanted} cover.")

    def readers(self, stego: Picture) -> Iterator[tuple[M, Picture]]:
        """Each model that could have made the picture, with the picture as that model sees it."""
        for model in itertools.chain(self.models, self.earlier()):
            # Some lossless formats store grey as RGB, so grey models get a try at colour pictures.
            if model.channels <= stego.channels:
                yield model, replace(stego, pixels=np.ascontiguousarray(stego.pixels[..., : model.channels]))


class Catalogue(Generic[M]):
    """The models of one kind. `load` makes one from a run and an id; `shipped` gives each shipped id's folder."""

    def __init__(self, kind: str, load: Callable[[Run, int], M], shipped: dict[int, Path]) -> None:
        self._kind, self._load = kind, load
        self.folders = shipped

    def select(self, run: StrPath | None = None) -> Selection[M]:
        if run is None:
            return self._shipped
        opened = Run.open_model(run, self._kind)
        return Selection(
            [self._load(opened, CUSTOM_ID)], run, lambda: (self._load(old, CUSTOM_ID) for old in opened.earlier())
        )

    @functools.cached_property
    def _shipped(self) -> Selection[M]:
        return Selection([self._load(Run.open(folder, self._kind), key) for key, folder in self.folders.items()])
