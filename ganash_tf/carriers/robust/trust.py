"""How far to trust each bit that arrives. A network judges that; a plain rule stands beside it for comparison."""

import functools

import numpy as np

from ganash_tf.carriers.robust.search import Sighting
from ganash_tf.carriers.robust.view import in_window, per_block
from ganash_tf.shipped import SHIPPED_FOLDER
from pipelines.arrays import Floats
from pipelines.runs.inference import Network
from pipelines.runs.run_folder import Run

RUN_FOLDER, RUN_KIND = SHIPPED_FOLDER / "robust", "robust"
_ACTIVITIES = np.linspace(-1.6, 3.2, 13, dtype=np.float32)  # Logarithms.


@functools.cache
def network(name: str) -> Network:
    return Network(Run.open(RUN_FOLDER, RUN_KIND), name)


def log_odds(found: Sighting, *, learned: bool) -> Floats:
    """(down, across, 15), for 0 over 1."""
    features, evidence = inputs(found)
    if learned:
        return (network("trust")(features[None])[0].reshape(evidence.shape) * evidence).sum(axis=2)
    agreement = np.clip(features[..., :1], 0.01, 0.9)
    return 3.5 * agreement / (1 - agreement**2 / 2) * evidence[:, :, 0]


def inputs(found: Sighting) -> tuple[Floats, Floats]:
    """The network's (down, across, 39) features, and the (down, across, 2, 15) evidence that its outputs weigh.

    The evidence is the cosine of each coefficient's angle, and the sine towards zero, where compression pulls it.
    No feature of a coefficient changes with its bit, so the network cannot favour either.
    """
    view, layout, window, values = found.view, found.layout, found.window, found.in_steps()
    angles = layout.angles(values)
    cosines, sines = np.cos(angles), np.sin(angles)
    activity = view.block_activity(layout.grid, window)
    present, log_activity = activity > 0, np.log(activity + np.float32(0.05))
    agreements = found.pilot_signs * cosines.flat[layout.pilots]
    # How well the pilots came through in blocks that are about as busy as each.
    likeness = np.exp(-4 * (log_activity.flat[layout.pilot_blocks] - _ACTIVITIES[:, None]) ** 2)
    by_activity = likeness @ agreements / (likeness.sum(axis=1) + 10)
    blocks = [
        np.interp(log_activity, _ACTIVITIES, by_activity),
        log_activity / 2,
        np.log(np.mean(values**2, axis=2) + 1e-3) / 4,
        np.mean(cosines**2 - sines**2, axis=2),
        in_window(per_block(view.levels, layout.grid), window) / 128 - 1,
        in_window(per_block(np.abs(view.levels - 127.5) > 124, layout.grid), window),
        agreements.mean(),
        np.log(found.step / 8),
        np.log(values.size / view.luma.size) / 4 + 1,
    ]
    features = [np.stack(np.broadcast_arrays(*blocks), axis=2), cosines**2 - sines**2, np.log(np.abs(values) + 0.1) / 2]
    evidence = np.stack([cosines, sines * np.sign(values)], axis=2) * present[..., None, None]
    return np.concatenate(features, axis=2, dtype=np.float32), evidence
