"""GANash runs of any preset side by side: one pass of random bits, with no repair or parity, and each run's critic."""

from pathlib import Path

import click
import numpy as np

from benchmarks.tools import one_pass, table
from ganash_tf.gan.model import MODELS
from pipelines.data.datasets import all_image_files
from pipelines.io import images
from pipelines.io.images import Pixels
from pipelines.measure import metrics
from pipelines.runs.run_folder import Run
from pipelines.train import backend

_PATCH = 10  # What the default critic sees in training.


def critic_auc(run: Run, covers: list[Pixels], stegos: list[Pixels]) -> float:
    from ganash_tf.gan.networks import build_critic
    from ganash_tf.gan.recipes import Recipe
    from pipelines.train.checkpoints import load_weights

    critic = build_critic(run.recipe(Recipe))
    load_weights({"critic": critic}, run)

    def scores(pictures: list[Pixels]) -> np.ndarray:
        shape = _PATCH, _PATCH, pictures[0].shape[2]
        patches = [
            np.lib.stride_tricks.sliding_window_view(pixels, shape)[::30, ::30].reshape(-1, *shape)
            for pixels in pictures
        ]
        return critic.predict(np.concatenate(patches).astype(np.float32), batch_size=4096, verbose=0)

    return metrics.auc(scores(covers), scores(stegos))


def row(folder: Path, files: list[Path]) -> list[object]:
    run, (model,), random = Run.open(folder, "ganash"), MODELS.select(folder).models, np.random.default_rng(0)
    covers = [images.with_channels(images.load(file).pixels, model.channels) for file in files]
    stegos, wrong = map(list, zip(*(one_pass(model, cover, random) for cover in covers), strict=True))
    recipe, psnr = model.recipe, np.mean(list(map(metrics.psnr, covers, stegos)))
    settings = recipe.preset, recipe.depth, recipe.critic_weight, run.config["result"]["steps"]
    return [folder.name, *settings, f"{psnr:.2f}", f"{np.mean(wrong):.4%}", f"{critic_auc(run, covers, stegos):.3f}"]


@click.command(help=__doc__)
@click.option("--data", multiple=True, required=True)
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
def main(data: tuple[str, ...], runs: tuple[Path, ...]) -> None:
    backend.start()
    files = all_image_files(data)
    header = ["Run", "Preset", "Depth", "Critic weight", "Steps", "PSNR", "Wrong bits", "Critic AUC"]
    table(header, (row(folder, files) for folder in runs))


if __name__ == "__main__":
    main()
