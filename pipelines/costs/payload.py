"""From costs to changes: the chances that carry a payload at the least expected cost, and a draw from them.

`costs` is (K, N): K possible changes to each of N samples. No change costs 0, and a forbidden one costs infinity. Then

    chance of change k = exp(-λ·cost[k]) / Z,    Z = 1 + Σ ways[k]·exp(-λ·cost[k]),

where `ways`, a number or an array that broadcasts to (K, N), says how many changes share a cost. So ±1 at one cost is
K = 1 with ways = 2, or 1 and 0 where the range of values forbids some.

    scale = solve(costs, bits=1000)
    changes = sample(chances(costs, scale), [1, -1], random)
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.arrays import Floats
from pipelines.parallel import map_on_all_cores

if TYPE_CHECKING:
    from numpy.random import Generator

Ways: TypeAlias = NDArray[Any] | int

_PIECE = 2**16  # Samples at a time, to stay in the processor's cache.
_SURVEYED = 2**12
_TOLERANCE = 1e-4
_MOST_ITERATIONS = 60
_LONGEST_STEP = 2
_LEAST_SCALE, _MOST_SCALE = 1e-20, 1e20
_MOST_ENERGY = 60  # Beyond it lie subnormal numbers, which are slow.


def pieces(count: int, size: int = _PIECE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def solve(costs: Floats, *, bits: float | None = None, changes: float | None = None, ways: Ways = 1) -> float:
    """The λ at which the entropy of all samples together is `bits`, or at which `changes` of them are expected.

    A target out of reach gives the λ that comes nearest. Costs may be negative, but then the number of changes need not
    fall as λ grows, and a λ that meets it can be missed.
    """
    if (bits is None) == (changes is None):
        raise TypeError("Give either bits or changes.")
    target, measure = (changes or 0, _changes_and_fall) if bits is None else (bits * math.log(2), _entropy_and_fall)
    all_ways, count = np.broadcast_to(ways, costs.shape), costs.shape[1]

    def on_all(scale: float) -> tuple[float, float]:
        found = map_on_all_cores(lambda piece: measure(costs[:, piece], all_ways[:, piece], scale), pieces(count))
        return sum(value for value, _ in found), sum(fall for _, fall in found)

    # A few samples give a start from which two or three passes over all of them suffice.
    stride = count // _SURVEYED | 1
    few, their_ways = costs[:, ::stride].copy(), all_ways[:, ::stride].astype(np.float32)
    usable = few[(few > 0) & (few < np.inf) & (their_ways > 0)]
    start = 3 / float(np.partition(usable, len(usable) // 2)[len(usable) // 2]) if len(usable) else 1
    share = few.shape[1] / count
    if stride > 1 and target * share > 1:
        rough = find_scale(lambda scale: measure(few, their_ways, scale), target * share, start, tolerance=0.01)
        start = min(max(rough, start / 1e3), start * 1e3)
    return find_scale(on_all, target, start)


def entropy(weights: Floats) -> float:
    """In bits, of all N samples together. `weights` is (K, N), in proportion to the chances of a sample's K choices."""
    chances = weights / weights.sum(axis=0)
    return -float((chances * np.log2(chances + 1e-30)).sum())


def fit(weights_at: Callable[[float], Floats], bits: float, start: float, tolerance: float) -> float:
    """The λ at which weights of any form have about `bits` of `entropy`. It is `solve` by the secant method."""
    tried: list[tuple[float, float]] = []

    def measure(scale: float) -> tuple[float, float]:
        value = entropy(weights_at(scale))
        other_scale, other = tried.pop() if tried else (1.1 * scale, entropy(weights_at(1.1 * scale)))
        tried.append((scale, value))
        # A straight line through the logarithms, as `find_scale` assumes.
        return value, value * math.log((value + 1e-30) / (other + 1e-30)) / (math.log(other_scale / scale) or 1)

    return find_scale(measure, bits, start, tolerance)


def find_scale(
    measure: Callable[[float], tuple[float, float]], target: float, scale: float, tolerance: float = _TOLERANCE
) -> float:
    """Where a falling function of a positive scale meets `target`: Newton's method on logarithms, inside a bracket.

    `measure` gives the value and its fall, -d value / d ln scale.
    """
    if target <= 0:
        return _MOST_SCALE
    low, high = _LEAST_SCALE, _MOST_SCALE
    for _ in range(_MOST_ITERATIONS):
        value, fall = measure(scale)
        if abs(value - target) <= tolerance * target or high < low * (1 + 1e-6):
            break
        low, high = (scale, high) if value > target else (low, scale)
        step = math.log(value / target) / max(fall / value, 1e-9) if value > 0 else -_LONGEST_STEP
        scale *= math.exp(min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
        if not low < scale < high:
            scale = math.sqrt(low * high)
    return scale


def chances(costs: Floats, scale: float, ways: Ways = 1) -> Floats:
    """(K, N): the chance of each single change at λ = `scale`. That of a forbidden change is exactly 0."""
    energy = _energy(costs, scale)
    weights = np.exp(-energy) * (energy < _MOST_ENERGY)
    return weights / (1 + _over_changes(np.multiply(weights, ways, dtype=np.float32)))


def sample(chances: Floats | Sequence[Floats], values: Sequence[int], random: "Generator") -> NDArray[np.int16]:
    """For each sample, `values[k]` with chance `chances[k]`, or else 0. It takes one random number per sample."""
    return choose(chances, values, random.random(chances[0].shape, np.float32))


def choose(chances: Floats | Sequence[Floats], values: Sequence[int], draws: Floats) -> NDArray[np.int16]:
    """`sample` with its uniform draws given. As a draw rises, it picks the values in their order, and then 0."""
    changes, running = np.zeros(draws.shape, np.int16), np.zeros_like(draws)
    # A draw below the running total of change k is below all later ones too, so these differences add up to values[k].
    for chance, value, following in zip(chances, values, [*values[1:], 0], strict=True):
        running += chance
        changes += (draws < running) * np.int16(value - following)
    return changes


def _energy(costs: Floats, scale: float) -> Floats:
    with np.errstate(over="ignore"):
        energy = np.multiply(costs, scale, dtype=np.float32)
    return energy.clip(-_MOST_ENERGY, _MOST_ENERGY, out=energy)


def _over_changes(terms: Floats) -> Floats:
    return terms[0] if len(terms) == 1 else terms.sum(axis=0)


def _terms(costs: Floats, ways: Ways, scale: float) -> tuple[Floats, Floats, Floats]:
    """λ·cost (K, N); the odds of any change against none, Z - 1 (N); each change's chance times λ·cost (K, N)."""
    energy = _energy(costs, scale)
    weights = np.multiply(np.exp(-energy), ways, dtype=np.float32)
    odds = _over_changes(weights)
    return energy, odds, weights / (1 + odds) * energy


def _entropy_and_fall(costs: Floats, ways: Ways, scale: float) -> tuple[float, float]:
    """In nats: ln Z plus the mean of λ·cost. Its fall is the variance of λ·cost."""
    energy, odds, spent = _terms(costs, ways, scale)
    mean = _over_changes(spent)
    variance = np.einsum("kn,kn->", spent, energy) - np.einsum("n,n->", mean, mean)
    return float(np.log1p(odds).sum() + mean.sum()), float(variance)


def _changes_and_fall(costs: Floats, ways: Ways, scale: float) -> tuple[float, float]:
    _, odds, spent = _terms(costs, ways, scale)
    return float((odds / (1 + odds)).sum()), float((_over_changes(spent) / (1 + odds)).sum())
