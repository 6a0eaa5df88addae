"""What the layered codec needs of an image. Samples are divided into stages, which are written in turn."""

from collections.abc import Sequence
from typing import Protocol

from ganash_tf.coding.symbols import Symbols
from pipelines.arrays import Floats
from pipelines.data.keyed_order import Positions


class Order(Protocol):
    def take(self, count: int) -> Positions:
        """The next `count` positions."""


class Medium(Protocol):
    @property
    def label(self) -> bytes:
        """Keeps one carrier's keys apart from another's."""

    @property
    def depth(self) -> int:
        """Bits in a sample's symbol. Layer 0 is the highest."""

    @property
    def sizes(self) -> Sequence[int]:
        """Usable samples in each stage. The stages should be statistically alike."""

    def order(self, stage: int, key: bytes, taken: Positions | None = None) -> Order:
        """The stage's usable samples in this key's order, without those `taken`."""

    def read(self, stage: int, positions: Positions) -> Symbols: ...


class Canvas(Medium, Protocol):
    """A cover that is being turned into a stego."""

    @property
    def spread(self) -> int:
        """About the most samples to use for each bit. More are safer, and slower."""

    def weights(self, stage: int, positions: Positions, bits: float) -> Floats:
        """(2**depth, samples): each symbol's weight, with about `bits` of entropy in all. Zero forbids a symbol.

        It may look at the changes of earlier stages. It is called from several threads, but never beside `write`.
        """

    def write(self, stage: int, positions: Positions, symbols: Symbols) -> None:
        """Give these samples these symbols, starting from the cover's values: its own symbols bring the cover back."""
