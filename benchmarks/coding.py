"""How close the polar layers come to the bound, with ±1 changes at HILL's costs in 512×512 grey crops.

The share is the payload divided by what a perfect code would carry at the cost that was really paid.
"""

import time

import click
import numpy as np

from benchmarks.tools import table
from ganash_tf.coding import layers, polar
from pipelines.arrays import Floats
from pipelines.costs import hill, payload
from pipelines.data.datasets import image_files
from pipelines.io import images
from pipelines.io.images import Pixels

SIDE = 512
_GRAY = np.array([0, 1, 3, 2], np.uint8)


def share_of_bound(grey: Pixels, rate: float, random: np.random.Generator) -> tuple[float, float]:
    """The share, and the seconds that the code took. Raises if a change left 0..255 or was longer than one."""
    order = random.permutation(grey.size)
    values, costs = grey.ravel()[order].astype(int), hill.costs(grey).ravel()[None, order]
    ways = 2 - (values % 255 == 0)
    scale = payload.solve(costs, bits=rate * grey.size, ways=ways)
    weights, samples = np.zeros((4, grey.size), np.float32), np.arange(grey.size)
    for step in (-1, 0, 1):
        allowed = np.abs(values + step - 127.5) < 128
        weights[_GRAY[(values + step) % 4], samples] = allowed * np.exp(-abs(step) * np.minimum(scale * costs[0], 60))

    shares = layers.shares(weights)
    sizes = np.round(shares / shares.sum() * rate * polar.LONGEST / 8).astype(int).tolist()
    content = random.integers(256, size=(grey.size // polar.LONGEST, sum(sizes)), dtype=np.uint8)
    started = time.process_time()
    symbols = layers.choose(weights, content, sizes)
    seconds = time.process_time() - started
    if not (np.array_equal(layers.read(symbols, sizes), content) and weights[symbols.ravel(), samples].all()):
        raise AssertionError("The symbols are wrong or forbidden.")
    paid = float(costs[0, symbols.ravel() != _GRAY[values % 4]].sum())
    return 8 * content.size / _bound(costs, ways, paid, scale), seconds


def _bound(costs: Floats, ways: payload.Ways, paid: float, scale: float) -> float:
    """The most bits that any code carries at this expected cost."""

    def cost_and_fall(scale: float) -> tuple[float, float]:
        spent = payload.chances(costs, scale, ways) * ways * costs
        return float(spent.sum()), float((spent * costs).sum() * scale)

    single = payload.chances(costs, payload.find_scale(cost_and_fall, paid, scale), ways).astype(np.float64)
    still = 1 - single * ways
    return -float((ways * single * np.log2(single + 1e-300) + still * np.log2(still)).sum())


@click.command(help=__doc__)
@click.argument("data")
@click.option("--count", default=20)
def main(data: str, count: int) -> None:
    planes = (images.with_channels(images.load(file).pixels, 1)[:SIDE, :SIDE, 0] for file in image_files(data)[:count])
    crops, rows = [plane for plane in planes if plane.size == SIDE**2], []
    for rate in (0.4, 0.1, 0.01):
        shares, seconds = np.transpose([share_of_bound(crop, rate, np.random.default_rng(0)) for crop in crops])
        rows.append([rate, len(crops), f"{shares.mean():.1%} ({shares.min():.1%})", f"{1000 * seconds.mean():.0f} ms"])
    table(["Bits per sample", "Crops", "Share of the bound", "Time"], rows)


if __name__ == "__main__":
    main()
