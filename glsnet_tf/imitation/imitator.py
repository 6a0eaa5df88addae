"""The whole model of a tool, and stegos drawn from it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from glsnet_tf.imitation.amount import Amount, fit_amount
from glsnet_tf.imitation.bank import survey
from glsnet_tf.imitation.coupling import Coupling, Scores, fit_coupling, scores
from glsnet_tf.imitation.filling import Filling, fit_filling
from glsnet_tf.imitation.places import NEVER, Places, fit_places
from glsnet_tf.imitation.steps import Steps, fit_steps, possible_steps, step_numbers
from glsnet_tf.inputs.samples import Pair, Samples
from pipelines.arrays import Floats
from pipelines.costs import payload

# What a network adds to the log odds of a change, of a step up and of a step outward. Shaped (3, *samples).
Correction = Callable[[Samples], Floats]


@dataclass(frozen=True)
class Imitator:
    places: Places
    steps: Steps
    amount: Amount
    filling: Filling | None
    rate: float  # The share that it changes of the samples that it may change, where it passes.
    clustering: Coupling  # Of whether samples change.
    agreement: Coupling  # Of the steps that they take.
    correction: Correction | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, correction=None)) | {"correction": self.correction is not None}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], correction: Correction) -> "Imitator":
        return cls(
            Places(**stored["places"]),
            Steps(**stored["steps"]),
            Amount(**stored["amount"]),
            stored["filling"] and Filling(**stored["filling"]),
            stored["rate"],
            Coupling(**stored["clustering"]),
            Coupling(**stored["agreement"]),
            correction if stored["correction"] else None,
        )

    def reaches(self, piece: Samples) -> bool:
        """False for a piece that lies past the end of the longest message."""
        return self.filling is None or self.filling.left_for(piece, self.amount.of(max(self.amount.found), piece)) > 0


class Forecast:
    """What the imitated tool would do to one piece of an image."""

    def __init__(self, imitator: Imitator, piece: Samples) -> None:
        self._imitator, self._piece = imitator, piece
        self._maps = imitator.places.cost_maps(piece)
        self._corrections = imitator.correction(piece) if imitator.correction else None

    @functools.cached_property
    def chances(self) -> Floats:
        """Each sample's chance of a change, for a message of the usual size."""
        return self._chances_for(self._imitator.amount.usual)

    def stego(self, random: np.random.Generator) -> Samples:
        tool, shape = self._imitator, self._piece.values.shape
        amount = random.choice(tool.amount.found)
        chances = self.chances if amount == tool.amount.usual else self._chances_for(amount)
        chosen = tool.clustering.draws(shape, random) < chances
        steps = possible_steps(tool.steps.reach).tolist()
        changes = np.zeros(shape, np.int16)
        changes[chosen] = payload.choose(self.step_chances(chosen), steps, tool.agreement.draws(shape, random)[chosen])
        return self._piece.changed(changes)

    def step_chances(self, chosen: Any) -> Floats:
        return self._imitator.steps.chances(
            self._piece, chosen, None if self._corrections is None else self._corrections[1:]
        )

    def spread(self, changes: float, rate: float | None = None) -> Floats:
        """The chances if so many changes are spread over the piece or, if given, this share of the allowed samples."""
        log_odds = self._imitator.places.log_odds(self._piece, self._maps, changes)
        allowed = log_odds > NEVER / 2
        odds = (
            np.exp((log_odds if self._corrections is None else log_odds + self._corrections[0]).clip(-40, 30)) * allowed
        )
        few, room = survey(odds), np.count_nonzero(allowed) / allowed.size
        # A real tool would refuse a message that is too long for the cover.
        share = room * rate if rate else min(changes / odds.size, room * max(1.2 * self._imitator.rate, 0.5))

        def count_and_fall(odds_of_none: float) -> tuple[float, float]:
            found = few / (few + np.float32(odds_of_none))
            return float(found.sum()), float(found @ (1 - found))

        share = min(share, 0.999 * room)
        start = float(few.mean() + 1e-12) / max(share, 1e-6)
        return odds / (odds + np.float32(payload.find_scale(count_and_fall, share * few.size, start, tolerance=1e-3)))

    def _chances_for(self, amount: float) -> Floats:
        tool, piece = self._imitator, self._piece
        total = tool.amount.of(amount, piece)
        if tool.filling:
            return tool.filling.cut_off(piece, self.spread(tool.filling.density * piece.values.size, tool.rate), total)
        if tool.amount.unit == "bits":
            return self.spread(next(iter(self._maps.values())).changes_for(total * piece.share))
        return self.spread(total * piece.share)


def fit_imitator(pairs: Sequence[Pair]) -> tuple[Imitator, list[Pair]]:
    """From whole images: a model without a network or couplings, and the pieces that it was fitted on."""
    filling = fit_filling(pairs)
    pieces = [(pair.cut(filling.used(pair)) if filling else pair).busiest_piece() for pair in pairs]
    counts = [int(np.count_nonzero(pair.changes)) for pair in pairs]
    # A message that ends within its first line leaves nothing else to learn from.
    pieces = [piece if piece.changes.any() else pair.busiest_piece() for piece, pair in zip(pieces, pairs, strict=True)]
    places = fit_places(pieces)
    amount = fit_amount(pieces, counts, None if filling else next(iter(places.slopes), None), fills=bool(filling))
    allowed = sum(np.count_nonzero(places.from_tables(piece.cover) > NEVER / 2) for piece in pieces)
    rate = sum(np.count_nonzero(piece.changes) for piece in pieces) / allowed
    return Imitator(places, fit_steps(pieces), amount, filling, float(rate), Coupling([]), Coupling([])), pieces


def with_couplings(imitator: Imitator, pieces: Sequence[Pair]) -> Imitator:
    """Fitted last, to what the rest of the model leaves unexplained."""
    whether, which = [], []
    for piece in pieces:
        forecast, changed = Forecast(imitator, piece.cover), piece.changes != 0
        chances = forecast.spread(changed.sum())
        whether.append(scores(np.stack([chances, 1 - chances]), 1 - changed))
        taken = scores(forecast.step_chances(changed), step_numbers(piece.changes[changed], imitator.steps.reach))
        planes = np.zeros((2, *changed.shape), np.float32)
        planes[:, changed] = taken.expected, taken.variance
        which.append(Scores(*planes))
    return replace(imitator, clustering=fit_coupling(whether), agreement=fit_coupling(which))


def log_likelihoods(imitator: Imitator, piece: Pair) -> Floats:
    """Of what happened to each sample, given how many changed."""
    forecast, changed = Forecast(imitator, piece.cover), piece.changes != 0
    chances = forecast.spread(changed.sum())
    found = np.where(changed, chances, 1 - chances)
    numbers = step_numbers(piece.changes[changed], imitator.steps.reach)
    found[changed] *= forecast.step_chances(changed)[numbers, np.arange(len(numbers))]
    return np.log(found.clip(1e-6))
