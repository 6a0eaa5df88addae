"""The two detectors. Pairs come in three parts: to train on, to choose settings and thresholds on, and to judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.secrecy.covers import QUALITY
from glsnet_tf import features
from glsnet_tf.decision.calibration import calibrate
from glsnet_tf.decision.head import fit_heads
from glsnet_tf.decision.ridge import Linear, fit_ridges
from glsnet_tf.fewshot.fitting import separation
from glsnet_tf.fewshot.learning import STARTS
from glsnet_tf.fewshot.recipes import make_recipe
from glsnet_tf.fewshot.train import KIND
from glsnet_tf.inputs.crops import crops_of_pair
from glsnet_tf.inputs.domain import Domain
from pipelines.arrays import Floats
from pipelines.io.files import write_bytes
from pipelines.io.images import Pixels
from pipelines.parallel import map_on_all_cores
from pipelines.runs.run_folder import Run, packed
from pipelines.train import backend

_CROPS_PER_VISIT = 8
_STEPS_PER_ROUND = 200


@dataclass(frozen=True)
class Pairs:
    views: Sequence[Pixels]  # Each is (2, height, width, planes), with the cover first.
    photos: Sequence[str]


@dataclass(frozen=True)
class Scores:
    """(2, pairs) each, with the covers first. Above zero means a stego."""

    held: Floats
    judged: Floats


def _decide(candidates: Sequence[Any], held: Floats, judged: Floats) -> Scores:
    """Scores from the classifier that does best on the held-out pairs. Both arrays are (pairs, 2, inputs)."""
    best = max(candidates, key=lambda classifier: separation(classifier(held).T))
    scores = best(held).T
    threshold = calibrate(scores[0], scores[1], np.zeros((1, 2)), None).threshold
    return Scores(scores - threshold, best(judged).T - threshold)


def by_features(parts: Sequence[Pairs], *, jpeg: bool) -> Scores:
    def extract(pair: Pixels) -> list[Floats]:
        return [features.extract(view, QUALITY if jpeg else None) for view in pair]

    train, held, judged = (np.array(map_on_all_cores(extract, part.views)) for part in parts)
    return _decide(fit_ridges(train), held, judged)


class Network:
    """`srnet-lite` from the shipped start. Each call of `learn` goes on from the last."""

    def __init__(self, channels: int, *, jpeg: bool) -> None:
        backend.start()
        from glsnet_tf.fewshot.losses import DetectorTrainer
        from pipelines.train import checkpoints

        domain = Domain(channels, [QUALITY] if jpeg else ())
        self._recipe = make_recipe(on_gpu=False, detector="srnet-lite", generator="none").in_domain(domain)
        self._trainer = DetectorTrainer(self._recipe, 0, from_start=True)
        start = "jpeg" if jpeg else "grey" if channels == 1 else "colour"
        checkpoints.load_weights(self._trainer.networks, Run.open(STARTS / f"start-{start}", KIND.name))
        self._step = backend.current().compiled(self._trainer.train_step, xla=False)
        self._outputs = backend.current().compiled(self._trainer.detector, xla=False)

    def save(self, path: Path) -> None:
        write_bytes(path, packed({str(index): one.numpy() for index, one in enumerate(self._trainer.state())}))

    def load(self, path: Path) -> None:
        with np.load(path) as stored:
            for variable, values in zip(self._trainer.state(), stored.values(), strict=True):
                variable.assign(values)

    def learn(self, train: Pairs, steps: int) -> None:
        recipe, random = self._recipe, np.random.default_rng(steps)

        def crops(index: int) -> Pixels:
            pair = np.dstack(list(train.views[index]))
            return crops_of_pair(pair, recipe.crop, _CROPS_PER_VISIT, random, jpeg=bool(recipe.qualities))

        for step in range(steps):
            if step % _STEPS_PER_ROUND == 0:
                visits = random.integers(
                    len(train.views), size=_STEPS_PER_ROUND * recipe.batch_size // _CROPS_PER_VISIT
                )
                batches = np.split(random.permutation(np.concatenate(list(map(crops, visits)))), _STEPS_PER_ROUND)
            self._trainer.progress.assign(step / steps)
            self._step(batches[step % _STEPS_PER_ROUND])

    def scores(self, parts: Sequence[Pairs], turns: int) -> Scores:
        """Held-out and judged images are scored in `turns` turns and flips, and averaged. A JPEG cannot be turned."""

        def outputs(pair: Pixels, count: int) -> Floats:
            ways = [pair, pair[:, ::-1, ::-1].swapaxes(1, 2), pair[:, ::-1], np.rot90(pair, axes=(1, 2))][:count]
            return np.mean([self._outputs(way.astype(np.float32, order="C")) for way in ways], axis=0, dtype=np.float64)

        turns = 1 if self._recipe.qualities else turns
        train, held, judged = (
            np.array([outputs(pair, count) for pair in part.views])
            for part, count in zip(parts, (1, turns, turns), strict=True)
        )
        return _decide(fit_heads(train[:, 0], train[:, 1]), held, judged)


def together(one: Scores, other: Scores) -> Scores:
    """Both detectors' scores, each scaled to one spread, in the shares that suit the held-out pairs."""
    held, judged = (np.stack([getattr(one, part).T, getattr(other, part).T], axis=2) for part in ("held", "judged"))
    spreads = held.std(axis=0).mean(axis=0) + 1e-9
    mixes = [Linear(np.array([share, 1 - share]) / spreads, 0) for share in np.linspace(0, 1, 5)]
    return _decide(mixes, held, judged)
