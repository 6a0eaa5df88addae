"""How well hand-made features, trained against the robust mark, find it without the password.

Give it photos of 512×512 pixels or more. Three fifths train, an eighth sets the threshold, and the rest are judged.
"""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from benchmarks.chat_apps.channels import Trip
from benchmarks.secrecy import detectors, methods, trial
from benchmarks.tools import table
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.carriers.robust.carrier import RobustCarrier
from ganash_tf.envelope.frame import Message
from glsnet_tf.inputs.samples import Samples
from glsnet_tf.inputs.views import TILE, view
from pipelines.data.scanning import scan
from pipelines.io import images
from pipelines.io.images import Pixels

_TRIP = Trip("Pillow Lanczos", 0)


def _shown(pixels: Pixels, after_app: bool, reduction: int) -> Pixels:
    """A tile of luma. The mark is coarse, so it may show better in a reduced photo."""
    photo = Image.fromarray(pixels)
    tile = images.from_pillow((_TRIP.chat(photo) if after_app else photo).convert("L").reduce(reduction))[:TILE, :TILE]
    return view(Samples.of(tile), methods.usual_chances(tile, 0.4))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--bytes", "size", default=600)
def main(folder: Path, size: int) -> None:
    carrier, random = RobustCarrier(), np.random.default_rng(0)
    covers = [images.with_channels(images.flattened(images.load(path)), 3) for path in scan(folder)]
    # The features cannot see a key, so one password serves for all.
    stegos = [carrier.embed(InputImage(cover), Message(random.bytes(size)), b"benchmark") for cover in covers]
    pairs = [(cover, stego.to_array()) for cover, stego in zip(covers, stegos, strict=True)]
    parts = np.split(random.permutation(len(pairs)), [round(share * len(pairs)) for share in (0.6, 0.725)])

    def row(after_app: bool, reduction: int) -> list[str]:
        views = [np.stack([_shown(image, after_app, reduction) for image in pair]) for pair in pairs]
        split = [detectors.Pairs([views[index] for index in part], list(map(str, part))) for part in parts]
        result = trial.summary(detectors.by_features(split, jpeg=False), split[2].photos)
        figures = "{accuracy:.1%} ± {margin:.1%}, AUC {auc:.3f}".format(**result)
        return ["After JPEG 80" if after_app else "As written", f"1/{reduction}", figures]

    table(["Photo", "Scale", "Accuracy"], (row(after_app, by) for after_app in (False, True) for by in (1, 2)))


if __name__ == "__main__":
    main()
