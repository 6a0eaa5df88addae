"""GLSNet's presets, as data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from glsnet_tf.imitation.steps import LARGEST_REACH
from glsnet_tf.inputs.domain import Domain
from glsnet_tf.inputs.views import GENERATOR_GRID, TILE
from pipelines.errors import StegoError, check_choice, check_ranges

GENERATORS = ("res", "fc", "cnn", "tables", "none")
DETECTORS = ("srnet", "srnet-lite", "features")
_JPEG_CROP = 64


@dataclass(frozen=True)
class Recipe:
    """A field that a run of format version 1 lacks has the default that describes such a run."""

    preset: str
    detector: str
    crop: int
    batch_size: int  # In pairs.
    generator_steps: int
    generator: str = "res"
    bitmix: bool = False
    features: bool = False  # Whether hand-made features have a say.
    mapped: bool = False  # Whether the detector is shown the generator's map.
    texture: bool = False  # Whether it is shown version 1's texture map instead.
    turns: int = 1  # How many ways up the network sees each tile. Its outputs are averaged.
    # The share of clean images that the threshold lets through; None for best accuracy.
    false_alarms: float | None = None
    # These follow from the real pairs.
    channels: int = 1
    qualities: Sequence[int] = ()
    compresses: bool = False
    several_tools: bool = False  # No one map suits them all, so the detector's is flat.
    reach: int = 1  # The largest change that a generator can make.
    rates: Sequence[float] = ()  # Version 1 stored each pair's share of changes. Nothing reads it.

    def __post_init__(self) -> None:
        check_choice("generator", self.generator, GENERATORS)
        check_choice("detector", self.detector, DETECTORS)
        check_ranges(self, channels=(1, 3), reach=(1, LARGEST_REACH), crop=(GENERATOR_GRID, TILE), batch_size=(1, 256))
        check_ranges(self, turns=(1, 4))
        if self.detector == "srnet-lite" and not (self.mapped or self.texture or self.several_tools):
            raise StegoError("srnet-lite needs a map.")
        if not all(quality in range(1, 101) for quality in self.qualities):
            raise StegoError("JPEG qualities must be from 1 to 100.")

    @property
    def domain(self) -> Domain:
        return Domain(self.channels, self.qualities, self.compresses)

    @property
    def regresses(self) -> bool:
        """Whether the generator outputs one stego, as in the paper, and not a distribution over changes."""
        return self.preset == "paper" and self.generator not in ("tables", "none")

    @property
    def design(self) -> str | None:
        """The detector's network, as `build_detector` names it; None for features alone."""
        if self.detector == "srnet-lite":
            return "textured" if self.texture else "jpeg" if self.qualities else "pixels"
        return "srnet" if self.detector == "srnet" else None

    @property
    def planes(self) -> int:
        """How many planes a view has."""
        return self.channels + 1 + bool(self.qualities)

    @property
    def network_planes(self) -> int:
        """How many of them the network takes."""
        return self.channels if self.detector == "srnet" else self.planes

    def in_domain(self, domain: Domain) -> "Recipe":
        crop = _JPEG_CROP if domain.qualities and self.detector == "srnet-lite" else self.crop
        return replace(
            self, channels=domain.channels, qualities=domain.qualities, compresses=domain.compresses, crop=crop
        )


PRESETS = {
    "default": Recipe("default", "srnet-lite", crop=48, batch_size=24, generator_steps=300, features=True, mapped=True),
    "paper": Recipe("paper", "srnet", crop=256, batch_size=16, generator_steps=600, mapped=True),
}


def make_recipe(*, on_gpu: bool, preset: str = "default", **choices: Any) -> Recipe:
    """A detector that is named stands alone. Otherwise the default preset fuses its network with features."""
    check_choice("preset", preset, PRESETS)
    if "detector" in choices:
        choices["features"] = choices["detector"] == "features"
    elif on_gpu:
        choices["detector"] = "srnet"
    recipe = replace(PRESETS[preset], **choices)
    if recipe.false_alarms is not None and not 0 <= recipe.false_alarms < 1:
        raise StegoError("--false-alarms must be a share from 0 to 1, such as 0.05.")
    if recipe.detector != "srnet":
        return replace(recipe, crop=PRESETS["default"].crop, batch_size=PRESETS["default"].batch_size)
    # SRNet halves its input four times, which needs larger crops. These fit a GPU's 8 GB, or a CPU's speed.
    return replace(recipe, crop=128 if on_gpu else 64, batch_size=16) if preset == "default" else recipe
