"""What each of the three shipped detectors looks at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glsnet_tf.analysis.learned import jpeg_features, pixel_features
from pipelines.arrays import Floats
from pipelines.io import dct
from pipelines.io.dct import Table
from pipelines.parallel import map_on_all_cores

_ENOUGH_COEFFICIENTS = 1000


@dataclass(frozen=True)
class Subject:
    name: str
    side: int  # Of a tile.
    least_side: int  # Of an image. Smaller tiles were not trained on.


COLOUR, GREY, JPEG = Subject("colour", 128, 64), Subject("grey", 128, 64), Subject("jpeg", 256, 128)
SUBJECTS = {subject.name: subject for subject in (COLOUR, GREY, JPEG)}


@dataclass(frozen=True, eq=False)
class Description:
    features: Floats  # (rows, columns, features)
    weights: Floats  # (rows, columns): how much each tile counts, up to 1.


def describe(tiles: NDArray[Any], table: Table | None) -> Description:
    """Tiles of pixels or, with their table, of a JPEG's luma. Blank parts of a JPEG have no room, and do not count."""
    listed, grid = list(tiles.reshape(-1, *tiles.shape[2:])), tiles.shape[:2]

    def features(tile: NDArray[Any]) -> Floats:
        return pixel_features.features(tile) if table is None else jpeg_features.features(tile, table)

    weights = [1 if table is None else min(dct.nonzero_ac(tile) / _ENOUGH_COEFFICIENTS, 1) for tile in listed]
    return Description(
        np.reshape(map_on_all_cores(features, listed), (*grid, -1)), np.array(weights, np.float32).reshape(grid)
    )
