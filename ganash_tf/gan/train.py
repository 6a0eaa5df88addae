"""`train`: from a folder of images to a GANash run."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ganash_tf.gan.balance.crops import CostCropper
from ganash_tf.gan.recipes import Recipe, make_recipe
from pipelines.data.batches import Cropper
from pipelines.errors import StegoError
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run, export_name
from pipelines.runs.workspace import Kind
from pipelines.terminal import notices
from pipelines.train.options import TrainingOptions, typed
from pipelines.train.planning import Data, chosen, open_job, plan_on_images

if TYPE_CHECKING:
    from pipelines.train.trainer import Trainer

KIND = Kind("ganash", (export_name("encoder"), export_name("decoder")), (export_name("gradient"),), keeps_earlier=True)


def train(
    data: Data,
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
    choices = {
        "preset": typed("preset", preset, str),
        "depth": typed("depth", depth, int),
        "channels": 1 if typed("grey", grey, bool) else None,
        "critic_weight": typed("critic_weight", critic_weight, float),
    }
    with open_job(KIND, output, options, choices) as job:
        source = job.starting_run(init)
        recipe = job.recipe(Recipe, lambda: _suited_to(source, make_recipe(**chosen(choices))))
        job.default_budget(steps=recipe.steps)
        plan = plan_on_images(job, recipe, data, CostCropper if recipe.balanced else Cropper)
        from pipelines.train import checkpoints, loop

        def build() -> "Trainer":
            trainer = build_trainer(recipe, plan.seed)
            if source:
                taken, wanted = checkpoints.load_weights(trainer.networks, source)
                notices.info("Took %d of %d weight arrays from %s.", taken, wanted, source.folder)
            return trainer

        run = job.finish(loop.train(plan, build, "GANash"))
    if run.config["result"].get("held_out_wrong_bits", 0) > 0.25 and not recipe.sparse:
        notices.warning("This model reads too many bits wrongly to carry messages: `stego encode` will refuse it.")
    return run


def _suited_to(source: Run | None, recipe: Recipe) -> Recipe:
    """The recipe for a run that starts from `source`."""
    if source is None:
        return recipe
    start = source.recipe(Recipe)
    if start.present_name != recipe.present_name:
        raise StegoError(f"{source.folder} has the preset {start.present_name}. Pass the same --preset.")
    # The full rate would undo more of a long training than a short one makes good.
    return replace(recipe, total_rate=recipe.total_rate / 5) if start.balanced else recipe


def build_trainer(recipe: Recipe, seed: int) -> "Trainer":
    from ganash_tf.gan.balance.losses import BalanceTrainer
    from ganash_tf.gan.discrete_losses import ChoiceTrainer
    from ganash_tf.gan.losses import TripletTrainer, WassersteinTrainer
    from ganash_tf.gan.residual.losses import ResidualTrainer

    if recipe.balanced or recipe.residual:
        return (BalanceTrainer if recipe.balanced else ResidualTrainer)(recipe, seed)
    trainers = {"default": ChoiceTrainer, "table-1": TripletTrainer, "steganogan": WassersteinTrainer}
    return trainers[recipe.present_name](recipe, seed)
