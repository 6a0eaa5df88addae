"""What a fitted model says about the tool, in words."""

from collections.abc import Sequence

import numpy as np

from glsnet_tf.imitation.imitator import Imitator
from glsnet_tf.inputs.samples import Pair

_NEARLY_ALL = 0.98
_LEAST_EXPLAINED = 0.5


def follows_known_costs(tool: Imitator) -> bool:
    """Whether one of the bank's methods explains the pairs as it stands, which leaves nothing to learn."""
    if not tool.places.slopes or tool.filling or tool.steps.reach > 1:
        return False
    name, (slope, bend) = next(iter(tool.places.slopes.items()))
    alone = len(tool.places.slopes) == 1 and tool.places.explained[name] > 0.995
    return alone and abs(slope + 1) < 0.1 and abs(bend) < 0.3


def signature(tool: Imitator) -> object:
    """What two models have in common if they are of one tool."""
    best = next(iter(tool.places.slopes), None)
    costs = best if best and tool.places.explained[best] > _LEAST_EXPLAINED else None
    one_way = np.array(tool.steps.table).max(axis=1).mean() > 0.9
    return tool.filling and tool.filling.edge, costs, tool.steps.reach > 1, bool(one_way)


def describe(tool: Imitator, pieces: Sequence[Pair]) -> dict[str, str]:
    """The `rate`, the `changes`, their `places`, and the known `method` that fits best."""
    before = np.concatenate([piece.cover.values[piece.changes != 0] for piece in pieces])
    changes = np.concatenate([piece.changes[piece.changes != 0] for piece in pieces])
    jpeg, habit = pieces[0].cover.is_jpeg, _habit(before, changes)
    size = f"±{tool.steps.reach}" if tool.steps.reach == 1 else f"up to ±{tool.steps.reach}"
    if (largest := int(np.quantile(np.abs(changes), 0.999))) > tool.steps.reach:
        size = f"up to ±{largest}, imitated only {size},"
    notes = [f"{size} in {'JPEG coefficients' if jpeg else 'pixels'}", habit, *_togetherness(tool)]
    return {
        "rate": _rate(tool, jpeg),
        "changes": ", ".join(filter(None, notes)),
        "places": _places(tool, before if jpeg else None),
        "method": _method(tool, habit, before if jpeg else None),
    }


def _rate(tool: Imitator, jpeg: bool) -> str:
    amount = tool.amount
    ends = dict.fromkeys(
        f"{end:,.0f}" if end >= 100 else f"{end:.2g}" for end in (min(amount.found), max(amount.found))
    )
    usable = "coefficients that it uses" if jpeg else "samples"
    passed = " where it passes" if tool.filling else ""
    return f"{' to '.join(ends)} {amount.unit} per {amount.per}; {tool.rate:.1%} of the {usable}{passed}"


def _habit(before: np.ndarray, changes: np.ndarray) -> str:
    after = before + changes
    if np.mean(np.abs(after) < np.abs(before)) > _NEARLY_ALL:
        return "always toward zero"
    for bits in range(1, int(np.quantile(np.abs(changes), 0.99)).bit_length() + 1):
        if np.mean(after >> bits == before >> bits) > _NEARLY_ALL:
            return "overwriting the lowest bit" if bits == 1 else f"overwriting the lowest {bits} bits"
    return ""


def _togetherness(tool: Imitator) -> list[str]:
    found = []
    for coupling, alike, unlike in (
        (tool.clustering, "change together", "seldom change together"),
        (tool.agreement, "move the same way", "move opposite ways"),
    ):
        for who, strength in zip(("neighbours", "channels"), coupling.strongest(), strict=True):
            found += [f"{who} {alike if strength > 0 else unlike}"] * (abs(strength) > 0.15)
    return found


def _places(tool: Imitator, coefficients: np.ndarray | None) -> str:
    found = [f"from the {tool.filling.edge} until the message ends"] if tool.filling else []
    if tool.places.slopes:
        found.append(f"by the costs of {' and '.join(tool.places.slopes)}")
    if coefficients is not None and np.mean(coefficients != 0) > _NEARLY_ALL:
        found.append("never in zeros")
    found += [f"by {sorting}" for sorting in tool.places.tables]
    if tool.correction:
        found.append("as the generator's network has learned")
    return ", ".join(found) or "anywhere, at random"


def _method(tool: Imitator, habit: str, coefficients: np.ndarray | None) -> str:
    if follows_known_costs(tool):
        return f"{next(iter(tool.places.slopes))} fits"
    name = next(iter(tool.places.slopes), None)
    spares_zeros = coefficients is not None and np.mean(coefficients != 0) > _NEARLY_ALL
    if tool.steps.reach == 1 and spares_zeros:
        by_habit = {"always toward zero": "F5 or nsF5", "overwriting the lowest bit": "JSteg or OutGuess"}
        return f"of the kind of {by_habit.get(habit, 'steghide')}"
    if habit.startswith("overwriting"):
        return "of the kind of LSB replacement"
    if name and tool.steps.reach == 1 and tool.places.explained[name] > _LEAST_EXPLAINED:
        return f"none fits; {name} is nearest"
    plain = tool.steps.reach == 1 and not (name or habit or tool.correction or coefficients is not None)
    return "of the kind of LSB matching" if plain else "none fits"
