"""`train_baluja`: from a folder of images to a Baluja-Net run."""

from collections.abc import Sequence

from ganash_tf.baluja.recipes import Recipe, make_recipe
from pipelines.io.files import StrPath
from pipelines.runs.run_folder import Run
from pipelines.train import backend
from pipelines.train.planning import TrainingOptions, plan_training


def train_baluja(
    data: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    preset: str | None = None,
    grey: bool = False,
    options: TrainingOptions | None = None,
) -> Run:
    """Train prep, hiding and reveal networks into the folder `output`."""
    choices = {"preset": preset, "channels": 1 if grey else None}
    plan = plan_training("baluja", Recipe, make_recipe, choices, data, output, options or TrainingOptions())

    backend.start()
    from ganash_tf.baluja.losses import BalujaTrainer, LevelTrainer
    from pipelines.train import loop

    trainer = LevelTrainer if plan.recipe.uses_levels else BalujaTrainer
    return loop.train(plan, lambda: trainer(plan.recipe, plan.seed), "Baluja-Net")
