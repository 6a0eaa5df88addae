"""What the robust carrier's networks learn from: marks in made-up photos, sent through real codecs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ganash_tf.carriers.robust import apps, search, trust
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.forecast import SHARES, Forecast, Surveyor
from ganash_tf.carriers.robust.layout import SIZES, STEPS, Key
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.view import resized
from pipelines.arrays import Floats
from pipelines.io import images
from pipelines.io.images import Picture, Pixels

Random = np.random.Generator
Example = tuple[Floats, Floats]  # (down, across, channels): a network's input, and what its loss needs.

_KEY = Key(None)


def made_up_photo(sources: Sequence[Path], random: Random) -> Pixels:
    """A large photo from small ones: enlarged for soft areas, tiled for sharp ones, with grain and at times a sky."""
    tiles, long_side = int(random.choice([1, 1, 2, 3, 4])), random.uniform(700, 2200)
    size = round(long_side / random.choice([1, 1.33, 1.33, 1.5, 1.78]) / tiles), round(long_side / tiles)

    def tile() -> Pixels:
        pixels = images.with_channels(images.load(sources[int(random.integers(len(sources)))]).pixels, 3)
        scale = min(pixels.shape[0] / size[0], pixels.shape[1] / size[1]) * random.uniform(0.5, 1)
        height, width = int(size[0] * scale), int(size[1] * scale)
        top, left = random.integers(pixels.shape[0] - height + 1), random.integers(pixels.shape[1] - width + 1)
        return resized(pixels[top : top + height, left : left + width], size)

    photo = np.vstack([np.hstack([tile() for _ in range(tiles)]) for _ in range(tiles)])
    if random.random() < 0.3:
        rows = int(len(photo) * random.choice([0.3, 0.6, 0.8, 1], p=[0.35, 0.35, 0.2, 0.1]))
        colours = random.uniform(-30, 300) + random.normal(0, 15, (2, 1, 3))
        photo[:rows] = np.linspace(colours[0], colours[1], rows).clip(0, 255)
    grain = np.repeat(random.integers(-100, 101, (*photo.shape[:2], 1), np.int8), 3, axis=2)
    gain = random.choice([1, 1, 1, 0.4, 1.4])
    return np.asarray(cv2.addWeighted(photo, gain, grain, random.uniform(0, 0.35) ** 2, 0, dtype=cv2.CV_8U), np.uint8)


def for_outlook(photo: Pixels, random: Random) -> Iterator[Example]:
    """Blocks are marked at random strengths. The labels are each one's share, the step, and its agreements after."""
    canvas = Canvas(Picture(photo))
    for demand, grid in _tasks(canvas, random):
        step = float(np.clip(grid.side**0.6 * np.exp(random.normal(0, 0.45)), STEPS[0], STEPS[-1]))
        patches = random.choice(SHARES[1:], tuple(-(-blocks // 3) for blocks in grid.blocks))
        shares = resized(patches, grid.blocks, cv2.INTER_NEAREST)[..., None]
        agreements = [
            np.mean(signs * np.cos(found.layout.angles(found.in_steps())), axis=2)
            for found, signs in _sent(canvas, grid, step, shares, demand.trials, random)
        ]
        yield Surveyor(canvas, demand).features(grid), np.dstack([shares, np.full_like(shares, step), *agreements])


def for_trust(photo: Pixels, random: Random) -> Iterator[Example]:
    """Blocks are marked as the writer would. The labels are the evidence for each true bit."""
    canvas = Canvas(Picture(photo))
    for demand, grid in _tasks(canvas, random):
        forecast = Forecast(Surveyor(canvas, demand), grid, learned=True)
        aim = random.uniform(0.06, 0.45) * 15 * np.prod(grid.blocks)
        plan = min(forecast.plans, key=lambda plan: (max(aim - plan.bits[:3].min(), 0), plan.visible_error))
        chosen = demand.trials[0 if random.random() < 0.7 else 3], demand.trials[1 if random.random() < 0.6 else 2]
        varied = [replace(app, quality=app.quality + int(random.integers(-12, 10))) for app in chosen]
        for found, signs in _sent(canvas, grid, plan.step, forecast.shares(plan), varied, random):
            features, evidence = trust.inputs(found)
            signs.flat[found.layout.pilots] = 0  # The features have seen these bits.
            yield features, (evidence * signs[:, :, None]).reshape(*grid.blocks, -1)


def _tasks(canvas: Canvas, random: Random) -> Iterator[tuple[apps.Demand, grids.Grid]]:
    longer = apps.LONG if random.random() < 0.15 else apps.MEDIUM
    for demand, sides in (*[(apps.SHORT, grids.SIDES[:3])] * 2, (longer, (36, 54, 54, 80, 80))):
        yield demand, grids.Grid(int(random.choice(sides)), grids.shape_of(canvas.view.ratio))


def _sent(
    canvas: Canvas, grid: grids.Grid, step: float, shares: Floats, through: Sequence[apps.App], random: Random
) -> Iterator[tuple[search.Sighting, Floats]]:
    """A random message as it arrives through each app, and its signs."""
    layout = _KEY.layout(grid)
    signs = random.choice(np.array([-1, 1], np.float32), layout.shape)
    signs.flat[layout.pilots] = layout.pilot_signs[0]
    effect = canvas.effect_of(canvas.change_for(shares * layout.moves(canvas.view.coefficients(grid), signs, step)))
    for app in through:
        found = search.Sighting(canvas.sent(effect, app), layout, SIZES[0], step * app.gain)
        yield search.refined(found, with_window=False), signs.copy()
