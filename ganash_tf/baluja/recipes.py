"""Baluja-Net's presets, as data."""

from dataclasses import dataclass
from typing import Any

from pipelines.errors import check_choice, check_ranges

BLOCK = 4  # The `default` and `plain` networks work on blocks of this many pixels a side.
LEVELS = 8  # The default ones store one of this many levels in each sample, as its remainder.
ABSENT = -1  # In a dither plane: this pixel only fills up a block, and lies outside the image.


@dataclass(frozen=True)
class Recipe:
    preset: str  # Also names the architecture.
    steps: int
    crop: int
    batch_size: int  # At least two, as each crop hides another.
    rate: float
    width: int
    prep_stages: int
    hiding_stages: int
    reveal_stages: int
    beta: float = 0.75  # The weight of the secret's error in the loss. The cover's is 1.
    channels: int = 3

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, PRESETS)
        check_ranges(self, channels=(1, 3), crop=(8, 512), batch_size=(2, 256), width=(1, 512))
        check_ranges(self, prep_stages=(0, 16), hiding_stages=(0, 16), reveal_stages=(0, 16))

    @property
    def uses_levels(self) -> bool:
        return self.preset == "default"

    @property
    def on_blocks(self) -> bool:
        return self.preset != "paper"

    @property
    def hiding_radius(self) -> int:
        return self._radius(self.prep_stages) + self._radius(self.hiding_stages)

    @property
    def reveal_radius(self) -> int:
        return self._radius(self.reveal_stages)

    def _radius(self, stages: int) -> int:
        """How far a network looks, in pixels: two cells for each stage, or one for the linear path beside them."""
        return max(2 * stages, 1) * (BLOCK if self.on_blocks else 1)


PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "steps": 20000,
        "crop": 48,
        "batch_size": 8,
        "rate": 2e-3,
        "width": 64,
        "prep_stages": 2,
        "hiding_stages": 1,
        "reveal_stages": 2,
    },
    "plain": {
        "steps": 6000,
        "crop": 64,
        "batch_size": 8,
        "rate": 3e-3,
        "width": 48,
        "prep_stages": 1,
        "hiding_stages": 1,
        "reveal_stages": 2,
    },
    "paper": {
        "steps": 20000,
        "crop": 64,
        "batch_size": 2,
        "rate": 2e-3,
        "width": 50,
        "prep_stages": 5,
        "hiding_stages": 5,
        "reveal_stages": 5,
    },
}


def make_recipe(preset: str = "default", **choices: Any) -> Recipe:
    check_choice("preset", preset, PRESETS)
    return Recipe(preset, **PRESETS[preset] | choices)
