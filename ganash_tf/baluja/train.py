"""`train_baluja`: from a folder of images to a Baluja-Net run."""

from ganash_tf.baluja.recipes import Recipe, make_recipe
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run, export_name
from pipelines.runs.workspace import Kind
from pipelines.train.options import TrainingOptions, typed
from pipelines.train.planning import Data, chosen, open_job, plan_on_images

KIND = Kind("baluja", (export_name("hide"), export_name("reveal")), keeps_earlier=True)


def train_baluja(
    data: Data,
    output: StrPath,
    *,
    preset: str | None = None,
    grey: bool = False,
    options: TrainingOptions | None = None,
) -> Run:
    """Train prep, hiding and reveal networks into the folder `output`."""
    choices = {"preset": typed("preset", preset, str), "channels": 1 if typed("grey", grey, bool) else None}
    with open_job(KIND, output, options, choices) as job:
        recipe = job.recipe(Recipe, lambda: make_recipe(**chosen(choices)))
        job.default_budget(steps=recipe.steps)
        plan = plan_on_images(job, recipe, data)
        from ganash_tf.baluja.losses import BalujaTrainer, LevelTrainer, PlainTrainer
        from pipelines.train import loop

        trainer = {"default": LevelTrainer, "plain": PlainTrainer, "paper": BalujaTrainer}[recipe.preset]
        return job.finish(loop.train(plan, lambda: trainer(recipe, plan.seed), "Baluja-Net"))
