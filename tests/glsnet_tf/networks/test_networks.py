"""GLSNet's layers, networks and sampling, each by itself."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from glsnet_tf.fewshot.calibration import calibrate
from glsnet_tf.fewshot.head import fit_heads
from glsnet_tf.fewshot.losses import DetectorTrainer, GeneratorTrainer
from glsnet_tf.fewshot.recipes import make_recipe
from glsnet_tf.fewshot.scoring import wilson_interval
from glsnet_tf.fewshot.split import Case
from glsnet_tf.fewshot.synthesis import PairCropper, draw_changes
from glsnet_tf.networks.detectors import build_detector
from glsnet_tf.networks.generators import build_generator
from glsnet_tf.networks.ivn import InstanceVarianceNormalization
from glsnet_tf.networks.soap import Soap
from glsnet_tf.networks.texture import tiles, with_texture
from pipelines.measure.metrics import auc

FEATURES = np.random.default_rng(0).normal(3, 2, (2, 3, 4, 2))


def recipe(**choices):
    return make_recipe(on_gpu=False, **choices)


def pairs_batch(photo, channels=1, side=32):
    cover = photo[: 2 * side, :side, :channels].reshape(2, side, side, channels)
    return np.concatenate([cover, cover ^ (np.random.default_rng(0).random(cover.shape) < 0.3)], axis=-1)


def ivn_formula(features):
    return features / np.sqrt(features.var(axis=(1, 2), keepdims=True) + 1e-5)


def test_ivn_follows_its_formula_and_its_numerical_gradient():
    weights, variable = np.random.default_rng(1).normal(size=FEATURES.shape), tf.Variable(FEATURES)
    with tf.GradientTape() as tape:
        output = InstanceVarianceNormalization(dtype="float64")(variable)
        loss = tf.reduce_sum(output * weights)
    assert np.allclose(output, ivn_formula(FEATURES))
    nudges = 1e-6 * np.eye(FEATURES.size).reshape(-1, *FEATURES.shape)
    numerical = [((ivn_formula(FEATURES + n) - ivn_formula(FEATURES - n)) * weights).sum() / 2e-6 for n in nudges]
    assert np.allclose(np.ravel(tape.gradient(loss, variable)), numerical, atol=1e-5)


def test_ivn_survives_saving():
    model = keras.Sequential([keras.Input((None, None, 2)), InstanceVarianceNormalization(epsilon=0.5)])
    model.save("ivn.keras")
    loaded = keras.saving.load_model("ivn.keras")
    assert loaded.layers[0].epsilon == 0.5
    assert np.array_equal(loaded(FEATURES), model(FEATURES))


def test_full_networks_have_the_papers_sizes():
    assert build_detector(recipe(detector="srnet")).count_params() == pytest.approx(4.78e6, rel=0.002)
    layers = build_generator(recipe(preset="paper")).layers
    assert len({layer.name.split("_")[0] for layer in layers if layer.name.startswith("layer")}) == 12
    assert sum(isinstance(layer, InstanceVarianceNormalization) for layer in layers) == 22


def test_the_default_detector_follows_the_device():
    assert [make_recipe(on_gpu=on_gpu).detector for on_gpu in (False, True)] == ["srnet-lite", "srnet"]
    assert make_recipe(on_gpu=True, detector="srnet-lite").detector == "srnet-lite"


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("generator", ["res", "fc", "cnn"])
def test_every_generator_learns(photo, preset, generator):
    keras.utils.set_random_seed(0)
    trainer = GeneratorTrainer(recipe(preset=preset, generator=generator, channels=3), 0)
    losses = [float(trainer.train_step(pairs_batch(photo, 3, 16))["loss"]) for _ in range(6)]
    assert losses[-1] < losses[0]


def test_srnet_scores_an_image_the_same_alone_and_beside_its_twin(photo):
    trainer, batch = DetectorTrainer(recipe(detector="srnet"), 0), pairs_batch(photo)
    before = trainer.detector.get_layer("layer1_norm").moving_mean.numpy()
    trainer.train_step(batch)
    trainer.settle(iter([batch, batch]))
    assert not np.allclose(trainer.detector.get_layer("layer1_norm").moving_mean, before)
    images = np.concatenate(np.split(batch, 2, axis=-1)).astype(np.float32)
    assert np.allclose(trainer.detector(images)[:1], trainer.detector(images[:1]), rtol=1e-3, atol=1e-3)


def test_bitmix_labels_are_the_share_of_changes_that_moved(photo):
    cover, stego = np.split(pairs_batch(photo).astype(np.float32), 2, axis=-1)
    first, second, share = map(np.asarray, DetectorTrainer(recipe(bitmix=True), 0).bitmix(cover, stego))
    assert np.array_equal(first + second, cover + stego)
    assert np.allclose((first != cover).sum(axis=(1, 2, 3)) / (stego != cover).sum(axis=(1, 2, 3)), share)
    assert 0 < share.max() < 0.5


def test_soap_solves_a_badly_conditioned_fit_faster_than_adam():
    random = np.random.default_rng(0)
    mixing = (np.geomspace(1, 0.03, 8)[:, None] * np.linalg.qr(random.normal(size=(8, 8)))[0]).astype(np.float32)

    def distance_left(optimizer):
        weights = keras.Variable(np.ones((8, 2), np.float32))
        step = tf.function(lambda x, noise: optimizer.apply([tf.transpose(x) @ (x @ weights - noise)], [weights]))
        for _ in range(600):
            step(random.normal(size=(64, 8)).astype(np.float32) @ mixing, random.normal(0, 0.05, (64, 2)).astype("f"))
        return np.abs(weights.numpy()).mean()

    assert distance_left(Soap(0.02)) < 0.3 * distance_left(keras.optimizers.Adam(0.02))


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.9])
def test_drawn_changes_match_the_rate_and_keep_their_proportions(rate):
    logits = np.log(np.array([1, 2, 3, 4], np.float32) * rate / (1 - rate) / 10)[:, None] + np.zeros(10**6, np.float32)
    changes = draw_changes(logits, rate, np.random.default_rng(0))
    shares = [np.mean(changes == value) / rate for value in (-2, -1, 1, 2)]
    assert shares == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.04)


def test_a_lower_rate_draws_back_from_costly_samples_first():
    log_odds = np.tile(np.array([-1, -3], np.float32).repeat(10**5), (2, 1))
    (cheap, costly), (fewer_cheap, fewer_costly) = (
        (draw_changes(log_odds, rate, np.random.default_rng(0)) != 0).reshape(2, -1).mean(axis=1)
        for rate in (0.25, 0.1)
    )
    assert [cheap + costly, fewer_cheap + fewer_costly] == pytest.approx([0.5, 0.2], rel=0.03)
    assert fewer_costly / fewer_cheap < 0.2 * costly / cheap


def test_threshold_sits_in_the_gap_or_keeps_to_the_false_alarms():
    covers, traits = np.random.default_rng(0).normal(size=500), np.zeros((2, 2))
    apart = calibrate(covers, covers + 20, traits, None)
    assert apart.threshold == pytest.approx(10, abs=1)
    assert apart.score(0) < 0.01 < 0.99 < apart.score(20)
    assert np.mean(covers > calibrate(covers, covers + 1, traits, 0.02).threshold) <= 0.02


def test_the_head_cancels_bias_from_content_given_enough_pairs():
    content = np.random.default_rng(0).normal(size=600)
    covers = np.stack([5 * content, content], axis=1)
    stegos = covers + np.array([1, 0])
    (few,), (_, many) = fit_heads(covers[:5], stegos[:5]), fit_heads(covers[:300], stegos[:300])
    assert auc(few(covers), few(stegos)) == auc(covers[:, 0], stegos[:, 0]) < 0.6
    assert auc(many(covers[300:]), many(stegos[300:])) > 0.98


def test_wilson_interval():
    assert wilson_interval(0.8, 100) == pytest.approx((0.7112, 0.8666), abs=1e-4)


def test_texture_is_relative_to_the_rest_of_the_tile():
    noise = np.random.default_rng(0).normal(size=(128, 128, 1))
    maps = [
        with_texture((128 + noise * np.repeat([3, other], 64)[:, None]).clip(0, 255).astype(np.uint8))[..., 1]
        for other in (0.5, 20)
    ]
    assert maps[0][:, :56].mean() > 20 * maps[1][:, :56].mean()
    assert [found.mean() for found in maps] == pytest.approx([0.08 * 255] * 2, rel=0.15)


@pytest.mark.parametrize("shape", [(32, 32), (256, 257), (700, 40)])
def test_tiles_cover_an_image_once(shape):
    visits = np.zeros(shape)
    for tile in tiles(visits):
        visits[tile] += 1
        assert 32 <= min(visits[tile].shape) <= max(visits[tile].shape) <= 256
    assert (visits == 1).all()


def test_crops_go_where_the_changes_are(photo):
    cover = photo[:256, :256, 1]
    stego = cover.copy()
    stego[:100, :100] ^= 1
    for name, pixels in (("cover.png", cover), ("stego.png", stego)):
        Image.fromarray(pixels).save(name)
    crops = PairCropper([Case(Path("cover.png"), Path("stego.png"))], recipe()).crops(0, seed=0)
    assert crops.shape[1:] == (48, 48, 4)
    assert (crops[..., 0] != crops[..., 2]).any(axis=(1, 2)).all()
