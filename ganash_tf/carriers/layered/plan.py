"""Which blocks of samples hold which bytes. Writer and reader both work it out from the header."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ganash_tf.coding.polar import LONGEST


class Stage(NamedTuple):
    number: int
    length: int  # Samples in a block, a multiple of 8.
    blocks: int
    lead: int  # Bytes that its first block starts with, before any of the body.

    def layer_sizes(self, widest: Sequence[int], longest: int, *, first: bool) -> tuple[int, ...]:
        """Bytes in each layer of a block, from those of the image's longest blocks."""
        sizes = [-(-size * self.length // longest) for size in widest]
        return max(sizes[0], self.lead * first), *sizes[1:]


@dataclass(frozen=True)
class Grid:
    """A medium's stages, cut into blocks."""

    stages: tuple[Stage, ...]
    depth: int

    @classmethod
    def of(cls, sizes: Sequence[int], depth: int, leads: Sequence[int]) -> "Grid | None":
        """Each lead goes to the next stage whose blocks can hold it. None if one finds no such stage."""
        stages, waiting = [], list(leads)
        for number, size in enumerate(sizes):
            if size >= 8:
                blocks = -(-size // LONGEST)
                length = size // blocks // 8 * 8
                lead = waiting.pop(0) if waiting and 8 * waiting[0] <= length else 0
                stages.append(Stage(number, length, blocks, lead))
        return None if waiting else cls(tuple(stages), depth)

    @property
    def longest(self) -> int:
        return max(stage.length for stage in self.stages)

    @property
    def most_rounds(self) -> int:
        """Blocks are used in rounds. Each round takes the next block of every stage that still has one."""
        return max(stage.blocks for stage in self.stages)

    @property
    def full(self) -> tuple[int, ...]:
        return (self.longest // 8,) * self.depth

    def samples(self, rounds: int) -> int:
        return sum(stage.length * min(stage.blocks, rounds) for stage in self.stages)

    def room(self, sizes: Sequence[int], rounds: int) -> int:
        """The bytes of body that these rounds hold."""
        return sum(
            sum(stage.layer_sizes(sizes, self.longest, first=True))
            + sum(stage.layer_sizes(sizes, self.longest, first=False)) * (min(stage.blocks, rounds) - 1)
            - stage.lead
            for stage in self.stages
        )

    def rounds(self, sizes: Sequence[int], body: int) -> int | None:
        """The fewest rounds that hold `body` bytes, or None if all of them do not."""
        return next((count for count in range(1, self.most_rounds + 1) if self.room(sizes, count) >= body), None)

    def divide(self, shares: Sequence[float], body: int, rounds: int) -> tuple[int, ...]:
        """The least layer sizes, about in proportion to `shares`, with which these rounds hold `body` bytes."""

        def sizes(scale: float) -> tuple[int, ...]:
            return tuple(min(int(scale * share), self.longest // 8) for share in shares)

        low, high = 0.0, self.longest / min(shares)
        while high - low > 1e-6 * high + 1e-9:
            middle = (low + high) / 2
            low, high = (low, middle) if self.room(sizes(middle), rounds) >= body else (middle, high)
        return sizes(high)
