"""What a detector fits after its network: the head on training pairs, and the threshold on validation pairs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from glsnet_tf.fewshot import head
from glsnet_tf.fewshot.calibration import calibrate, traits
from glsnet_tf.fewshot.head import Floats, Head
from glsnet_tf.fewshot.model import Detector
from glsnet_tf.fewshot.split import Case, Split
from glsnet_tf.fewshot.synthesis import Synthesiser, pair_of
from pipelines.errors import StegoError
from pipelines.io.images import Pixels
from pipelines.measure import metrics
from pipelines.parallel import map_on_all_cores
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices

_MOST_HEAD_PAIRS = 4000

PairMaker = Callable[[Case, np.random.Generator], Sequence[Pixels]]


@dataclass(frozen=True)
class Outputs:
    """A detector's response to pairs."""

    covers: Floats  # (pairs, outputs) from the network, or (pairs,) after the head.
    stegos: Floats
    traits: Floats  # (2 × pairs, traits)

    def through(self, last_step: Head) -> "Outputs":
        return Outputs(last_step(self.covers), last_step(self.stegos), self.traits)


@dataclass(frozen=True)
class Fitted:
    head: Head
    threshold: float
    validation: Outputs  # After the head.


def fit(run: Run, split: Split, synthesiser: Synthesiser | None) -> Fitted:
    """Store a head and a calibration in the run. The split's test images are not read."""
    detector, seed = Detector(run), run.config["training"]["seed"]
    make_pair = training_pairs(detector, synthesiser)
    trained_on = outputs_on(detector, (split.real + split.pool)[:_MOST_HEAD_PAIRS], make_pair, [seed, 0])
    held_out = outputs_on(detector, split.validation, make_pair, [seed, 1])
    best = max(
        head.fit_heads(trained_on.covers, trained_on.stegos),
        key=lambda candidate: metrics.auc(candidate(held_out.covers), candidate(held_out.stegos)),
    )
    run.save_arrays(head.FILE, asdict(best))
    validation = held_out.through(best)
    calibration = calibrate(validation.covers, validation.stegos, validation.traits, detector.recipe.false_alarms)
    run.update(calibration=asdict(calibration))
    return Fitted(best, calibration.threshold, validation)


def training_pairs(detector: Detector, synthesiser: Synthesiser | None) -> PairMaker:
    """Pairs as training sees them: real where a case has a stego, and otherwise generated."""
    return lambda case, random: pair_of(case, detector.channels, synthesiser, random)


def outputs_on(detector: Detector, cases: Sequence[Case], make_pair: PairMaker, seed: list[int]) -> Outputs:
    """The network's outputs on each case's pair. A case that fails is named and skipped."""

    def measure(index: int) -> list[Floats] | None:
        try:
            pair = make_pair(cases[index], np.random.default_rng([*seed, index]))
        except StegoError as error:
            notices.warning("Skipped %s: %s", cases[index].cover, error)
            return None
        return [*map(detector.outputs, pair), *map(traits, pair)]

    rows = [row for row in map_on_all_cores(measure, range(len(cases)), "Scoring") if row]
    if not rows:
        raise StegoError("No pair could be scored. Fix the files named above, then pass --resume.")
    covers, stegos, *pair_traits = map(np.array, zip(*rows, strict=True))
    return Outputs(covers, stegos, np.concatenate(pair_traits))
