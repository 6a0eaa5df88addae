"""`train`: from a folder of images to a GANash run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ganash_tf.gan.recipes import Recipe, make_recipe
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run
from pipelines.terminal import notices
from pipelines.train import backend
from pipelines.train.planning import TrainingOptions, plan_training

if TYPE_CHECKING:
    from ganash_tf.gan.losses import TripletTrainer


def train(
    data: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    preset: str | None = None,
    depth: int | None = None,
    grey: bool = False,
    critic_weight: float | None = None,
    init: StrPath | None = None,
    options: TrainingOptions | None = None,
) -> Run:
    """Train an encoder, a decoder and a critic into the folder `output`. `init` is a run to start from."""
    options = options or TrainingOptions()
    choices = {"preset": preset, "depth": depth, "channels": 1 if grey else None, "critic_weight": critic_weight}
    plan = plan_training("ganash", Recipe, make_recipe, choices, data, output, options)
    source = None if init is None or options.resume else Run.open(init, "ganash")
    if source:
        if source.recipe(Recipe).preset != plan.recipe.preset:
            raise StegoError(f"{init} has the preset {source.recipe(Recipe).preset}. Pass the same --preset.")
        if source.folder.resolve() == plan.run.folder.resolve():
            raise StegoError(f"{init} is also the output. Fine-tune into another folder.")
        plan.run.config["training"]["init"] = str(init)

    backend.start()
    from pipelines.train import checkpoints, loop

    def build() -> "TripletTrainer":
        trainer = build_trainer(plan.recipe, plan.seed)
        if source:
            notices.info(
                "Took %d of %d weight arrays from %s.", *checkpoints.load_weights(trainer.networks, source), init
            )
        return trainer

    run = loop.train(plan, build, "GANash")
    if run.config["result"].get("held_out_wrong_bits", 0) > 0.001 and not plan.recipe.sparse:
        notices.warning("This model reads too many bits wrongly to carry messages: `stego encode` will refuse it.")
    return run


def build_trainer(recipe: Recipe, seed: int) -> "TripletTrainer":
    from ganash_tf.gan.discrete_losses import ChoiceTrainer
    from ganash_tf.gan.losses import TripletTrainer, WassersteinTrainer

    trainers = {"default": ChoiceTrainer, "paper": TripletTrainer, "steganogan": WassersteinTrainer}
    return trainers[recipe.preset](recipe, seed)
