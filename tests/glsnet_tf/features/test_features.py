"""The hand-made features against plain versions of their definitions, and the ridge against its equation."""

import numpy as np
import pytest
from scipy import signal

from glsnet_tf import features
from glsnet_tf.decision.ridge import fit_ridges
from glsnet_tf.features import dctr, parity, rich
from glsnet_tf.inputs.samples import Samples
from glsnet_tf.inputs.views import view
from pipelines.io import dct, jpeg


def shown(image, chance=0.1):
    samples = Samples.of(image)
    return view(samples, np.broadcast_to(np.float32(chance), samples.values.shape).copy())


@pytest.mark.parametrize("channels", [1, 3])
def test_the_rich_model_does_not_care_which_way_the_image_lies(small, channels):
    upright = shown(small[..., :channels])
    expected = rich.features(upright)
    assert np.square(expected).reshape(24, -1).sum(axis=1) == pytest.approx(1, abs=0.5)
    assert rich.features(upright.swapaxes(0, 1)) == pytest.approx(expected, abs=1e-4)
    # A run starts one pixel before its place and ends two after, so a flip shifts the edge that is counted.
    assert np.corrcoef(rich.features(upright[::-1]), expected)[0, 1] > 0.995


def test_the_rich_model_counts_only_where_the_map_points(small):
    chance = np.zeros((*small.shape[:2], 1))
    chance[:20] = 0.3
    altered = small[..., :1].copy()
    altered[30:] = 0
    first, second, everywhere = (
        rich.features(shown(*one)) for one in ((small[..., :1], chance), (altered, chance), (altered,))
    )
    assert np.array_equal(first, second)
    assert not np.allclose(first, everywhere, atol=0.05)


def test_parity_shows_overwriting_but_not_matching(photo):
    cover, random = photo[:256, :256], np.random.default_rng(0)
    chosen = random.random(cover.shape) < 0.2
    matched = (cover + chosen * random.choice([-1, 1], cover.shape)).clip(0, 255).astype(np.uint8)
    clean, harmless, overwritten = (parity.features(shown(image)).sum() for image in (cover, matched, cover ^ chosen))
    assert overwritten > 8 * max(abs(clean), abs(harmless))


def test_dctr_follows_its_definition(small):
    image = shown(jpeg.compress(small, 75))
    found = np.zeros((40, 40, 5))
    found[np.triu_indices(40)] = np.square(dctr.features(image, 75)).reshape(-1, 5)

    def histogram(shift, mode):
        kernel = np.outer(*dct.BASIS[list(mode)])
        levels = np.minimum(np.abs(signal.correlate2d(image[..., 0] - 128.0, kernel, "valid")) / 4 + 0.5, 4).astype(int)
        rows, columns = (
            np.isin(np.arange(side) % 8, [at, -at % 8]) for side, at in zip(levels.shape, shift, strict=True)
        )
        return np.bincount(levels[rows][:, columns].ravel(), minlength=5) / rows.sum() / columns.sum()

    expected = (histogram((1, 4), (2, 5)) + histogram((4, 1), (5, 2))) / 2
    assert found[8 * 1 + 2, 8 * 4 + 5] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("chance", [0, 1])
@pytest.mark.parametrize("quality", [None, 10, 100])
def test_a_blank_image_has_finite_features(quality, chance):
    blank = np.full((32, 40, 3), 255, np.uint8)
    assert np.isfinite(
        features.extract(shown(jpeg.compress(blank, quality) if quality else blank, chance), quality)
    ).all()


@pytest.mark.parametrize("count", [10, 700])
def test_the_ridge_solves_its_equation_with_few_pairs_and_with_many(count):
    pairs = np.random.default_rng(0).normal(5, 1, (count, 2, 30)).astype(np.float32)
    pairs[:, 1, 0] += 2
    rows = pairs.reshape(-1, 30) - pairs.mean(axis=(0, 1))
    damping = 0.25 * rows.var(axis=0).sum() * np.eye(30)
    expected = np.linalg.solve(rows.T @ rows + damping, rows.T @ np.tile([-1, 1], count))
    found = fit_ridges(pairs)[-1]
    assert found.weights == pytest.approx(expected, abs=1e-3)
    assert found(pairs).mean() == pytest.approx(0, abs=1e-3)
