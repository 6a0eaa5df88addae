"""How much a tool changes in a given cover: the rule under which the real pairs' amounts are most alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glsnet_tf.imitation.bank import CostMap
from glsnet_tf.inputs.samples import Pair, Samples

_CLEARLY_STEADIER = 0.6
_CHANCE_SPREAD = 2.5  # Amounts count as one if they vary by less than this many times what chance alone explains.
_LEAST_SPREAD = 0.02


@dataclass(frozen=True)
class Amount:
    unit: str  # "changes", or "bits" as the best cost map would carry them.
    per: str  # "pixel", "non-zero AC coefficient" or "image".
    found: list[float]  # One for each real pair, or their mean if they agree.

    @property
    def usual(self) -> float:
        return float(np.median(self.found))

    def of(self, amount: float, piece: Samples) -> float:
        """How many units the piece's whole image gets."""
        return amount * _size(piece, self.per)


def _size(image: Samples, per: str) -> int:
    return {"pixel": image.whole.height * image.whole.width, "image": 1}.get(per, max(image.whole.nonzero, 1))


def fit_amount(pairs: Sequence[Pair], counts: Sequence[int], best_map: str | None, *, fills: bool) -> Amount:
    """`pairs` are pieces, and `counts` the changes in their whole images."""
    totals = {"changes": np.array(counts, float)}
    if best_map:
        # A piece stands for its image by the bits that each of its changes carries.
        made = [int(np.count_nonzero(pair.changes)) for pair in pairs]
        per_change = [CostMap(best_map, pair.cover).bits_for(n) / n for pair, n in zip(pairs, made, strict=True)]
        totals = {"bits": totals["changes"] * per_change, **totals}
    # Where the pairs cannot tell, the first is taken: covers of one size cannot tell "pixel" from "image".
    pers = ["image", "pixel"] if fills else ["pixel", "image"]
    if pairs[0].cover.is_jpeg:
        pers = ["non-zero AC coefficient", "image", "pixel"]
    rules = [(unit, per, totals[unit] / [_size(pair.cover, per) for pair in pairs]) for per in pers for unit in totals]
    spreads = [float(np.log(found).std()) + _LEAST_SPREAD for _, _, found in rules]
    best = next(index for index, spread in enumerate(spreads) if _CLEARLY_STEADIER * spread <= min(spreads))
    unit, per, found = rules[best]
    agree = spreads[best] < 2 * _LEAST_SPREAD + _CHANCE_SPREAD * np.mean(np.power(counts, -0.5))
    return Amount(unit, per, [float(found.mean())] if agree else found.tolist())
