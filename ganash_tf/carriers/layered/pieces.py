"""The samples of each block that a message uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ganash_tf.carriers.layered import leads
from ganash_tf.carriers.layered.leads import Header
from ganash_tf.carriers.layered.medium import Medium
from ganash_tf.carriers.layered.plan import Grid, Stage
from ganash_tf.coding import layers
from ganash_tf.coding.layers import Bytes
from ganash_tf.envelope.keys import Keys
from pipelines.data.keyed_order import Positions
from pipelines.parallel import map_on_all_cores

_PUBLIC_KEY = b"stego ganash lead"
_BLOCKS_AT_ONCE = 7  # More are coded faster. With eight, a picture's weights would need fresh memory each time.


@dataclass(frozen=True, eq=False)
class Piece:
    """Blocks of one stage that are coded side by side."""

    stage: int
    positions: Positions  # (blocks, length)
    sizes: tuple[int, ...]
    lead: int = 0  # Bytes at its start that are a record's, and not the body's.

    def read(self, medium: Medium) -> Bytes:
        return layers.read(medium.read(self.stage, self.positions.ravel()).reshape(self.positions.shape), self.sizes)


def grid_of(medium: Medium) -> Grid | None:
    return Grid.of(medium.sizes, medium.depth, leads.lengths(medium.depth))


def public_block(medium: Medium, stage: Stage) -> Positions:
    return medium.order(stage.number, _PUBLIC_KEY + bytes([stage.number])).take(stage.length)


def pieces_in_use(medium: Medium, grid: Grid, header: Header, keys: Keys) -> Sequence[Piece]:
    """The pieces that hold the message, in order. There are none if the medium cannot hold what the header says."""
    rounds = grid.rounds(header.sizes, header.body_size)
    if rounds is None or max(header.sizes) > grid.longest // 8:
        return []

    def of_stage(stage: Stage) -> list[Piece]:
        found, taken, left = [], None, min(stage.blocks, rounds)
        if stage.lead:
            taken, left = public_block(medium, stage), left - 1
            sizes = stage.layer_sizes(header.sizes, grid.longest, first=True)
            found.append(Piece(stage.number, taken[None], sizes, stage.lead))
        if left:
            order = medium.order(stage.number, keys.placement + bytes([stage.number]), taken)
            blocks = order.take(left * stage.length).reshape(left, -1)
            sizes = stage.layer_sizes(header.sizes, grid.longest, first=False)
            count = min(2 * -(-left // (2 * _BLOCKS_AT_ONCE)), left)  # An even number, for a second core.
            found += [Piece(stage.number, part, sizes) for part in np.array_split(blocks, count)]
        return found

    by_stage = map_on_all_cores(of_stage, grid.stages) if rounds > 1 else map(of_stage, grid.stages)
    return [piece for found in by_stage for piece in found]
