"""GLSNet's presets, as data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pipelines.errors import StegoError, check_choice, check_ranges

GENERATORS = ("res", "fc", "cnn", "none")
DETECTORS = ("srnet", "srnet-lite")
SMALLEST_SIDE = 32
SIDE_MULTIPLE = 16  # Of what a generator takes.
LARGEST_REACH = 16
TILE = 256  # Generators and detectors see an image in pieces of at most this size.


@dataclass(frozen=True)
class Recipe:
    preset: str
    detector: str
    crop: int
    batch_size: int  # In pairs.
    generator_steps: int
    generator: str = "res"
    bitmix: bool = False
    texture: bool = False  # Whether the detector takes a texture map after the image's channels.
    # The share of clean images that the threshold lets through; None for best accuracy.
    false_alarms: float | None = None
    # These follow from the real pairs.
    channels: int = 1
    reach: int = 1  # The largest change that a generator can make.
    rates: Sequence[float] = (0.1,)  # The share of samples that each pair changes.

    def __post_init__(self) -> None:
        check_choice("generator", self.generator, GENERATORS)
        check_choice("detector", self.detector, DETECTORS)
        check_ranges(self, channels=(1, 3), reach=(1, LARGEST_REACH), crop=(SIDE_MULTIPLE, TILE), batch_size=(1, 256))

    @property
    def regresses(self) -> bool:
        """Whether the generator outputs one stego, as in the paper, and not a distribution over changes."""
        return self.preset == "paper"


PRESETS = {
    "default": Recipe("default", "srnet-lite", crop=48, batch_size=24, generator_steps=300, texture=True),
    "paper": Recipe("paper", "srnet", crop=256, batch_size=16, generator_steps=600),
}


def possible_changes(reach: int) -> list[int]:
    """In the order of a generator's log odds, which training and sampling must agree on."""
    return [*range(-reach, 0), *range(1, reach + 1)]


def make_recipe(*, on_gpu: bool, preset: str = "default", **choices: Any) -> Recipe:
    check_choice("preset", preset, PRESETS)
    if on_gpu:
        choices.setdefault("detector", "srnet")
    recipe = replace(PRESETS[preset], **choices)
    if recipe.false_alarms is not None and not 0 <= recipe.false_alarms < 1:
        raise StegoError("--false-alarms must be a share from 0 to 1, such as 0.05.")
    if recipe.detector == "srnet-lite":
        return replace(recipe, crop=PRESETS["default"].crop, batch_size=PRESETS["default"].batch_size, texture=True)
    if preset == "default":
        # SRNet halves its input four times, which needs larger crops. These fit a GPU's 8 GB, or a CPU's speed.
        return replace(recipe, crop=128 if on_gpu else 64, batch_size=16, texture=False)
    return recipe
