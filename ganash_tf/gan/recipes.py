"""GANash's presets, as data. A run stores its whole recipe, so editing a preset never changes an old run."""

import math
from dataclasses import dataclass
from typing import Any

from pipelines.errors import StegoError, check_choice, check_ranges


@dataclass(frozen=True)
class Recipe:
    preset: str  # Also names the architecture.
    steps: int
    crop: int
    batch_size: int
    critic_rate: float
    decoder_rate: float  # Zero leaves out the decoder's own step.
    total_rate: float
    distortion_weight: float
    critic_weight: float
    encoder_radius: int = 4
    decoder_radius: int = 4  # A radius is how many pixels a network sees on each side.
    encoder_width: int = 32
    decoder_width: int = 32
    depth: int = 4
    channels: int = 3
    balanced: bool = False  # The encoder gives each change's likelihood (see `balance`), and not the stego itself.
    residual: bool = False  # Has the networks of `gan.residual`.

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, PRESETS)
        check_ranges(self, depth=(1, 5), channels=(1, 3), encoder_radius=(1, 4), decoder_radius=(0, 4))
        check_ranges(self, crop=(8, 512), batch_size=(1, 256), encoder_width=(1, 512), decoder_width=(1, 512))

    @property
    def present_name(self) -> str:
        """The preset that makes these networks. Runs of format version 1 call `table-1` "paper"."""
        return "table-1" if self.preset == "paper" and not self.residual else self.preset

    @property
    def sparse(self) -> bool:
        """Whether a pixel can carry bits while its neighbours stay untouched."""
        return self.decoder_radius == 0


PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "steps": 10000,
        "crop": 30,
        "batch_size": 8,
        "critic_rate": 4e-3,
        "decoder_rate": 1e-2,
        "total_rate": 3e-3,
        "distortion_weight": 0.0,
        "critic_weight": 0.2,
        "encoder_radius": 3,
        "decoder_radius": 0,
        "encoder_width": 128,
        "decoder_width": 16,
        "balanced": True,
    },
    # Distortion is on pixels scaled to -1..1.
    "paper": {
        "steps": 32000,
        "crop": 40,
        "batch_size": 8,
        "critic_rate": 1e-4,
        "decoder_rate": 1e-5,
        "total_rate": 1e-2,
        "distortion_weight": 200.0,
        "critic_weight": 0.01,
        "residual": True,
    },
    "table-1": {
        "steps": 20000,
        "crop": 40,
        "batch_size": 4,
        "critic_rate": 1e-5,
        "decoder_rate": 1e-2,
        "total_rate": 1e-5,
        "distortion_weight": 1.0,
        "critic_weight": 1.0,
    },
    "steganogan": {
        "steps": 20000,
        "crop": 40,
        "batch_size": 4,
        "critic_rate": 1e-4,
        "decoder_rate": 0.0,
        "total_rate": 1e-4,
        "distortion_weight": 100.0,
        "critic_weight": 1.0,
    },
}

# The least and the greatest size of the message values that a residual encoder is trained on.
STRENGTHS = 0.68, 2.2

# By (channels, depth): weights whose mix of a pixel's channels, modulo 2**depth, reaches every value with the least
# squared change. The default networks see this mix as a phase.
MIXES = {
    (1, 1): (1,),
    (1, 2): (1,),
    (3, 1): (1, 1, 1),
    (3, 2): (1, 1, 2),
    (3, 3): (1, 2, 3),
    (3, 4): (1, 2, 6),
    (3, 5): (1, 4, 10),
}


def make_recipe(preset: str = "default", **choices: Any) -> Recipe:
    check_choice("preset", preset, PRESETS)
    if choices.get("channels") == 1:
        choices.setdefault("depth", 2)
    recipe = Recipe(preset, **PRESETS[preset] | choices)
    if (recipe.channels, recipe.depth) not in MIXES:
        raise StegoError("--depth must be 1 to 5 for colour, and 1 or 2 for grey.")
    if not 0 <= recipe.critic_weight < math.inf:
        raise StegoError("--critic-weight must be a number from zero up.")
    return recipe
