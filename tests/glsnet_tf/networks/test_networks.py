"""GLSNet's layers, networks and training steps, each by itself."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from glsnet_tf.fewshot.generating import training_planes
from glsnet_tf.fewshot.losses import CorrectorTrainer, DetectorTrainer, RegressorTrainer
from glsnet_tf.fewshot.recipes import make_recipe
from glsnet_tf.imitation.imitator import fit_imitator
from glsnet_tf.inputs.samples import Pair, Samples
from glsnet_tf.networks.detectors import build_detector
from glsnet_tf.networks.generators import build_regressor
from glsnet_tf.networks.ivn import InstanceVarianceNormalization
from pipelines.train.soap import Soap

FEATURES = np.random.default_rng(0).normal(3, 2, (2, 3, 4, 2))


def recipe(**choices):
    return make_recipe(on_gpu=False, **choices)


def pairs_batch(photo, channels=1, side=32):
    cover = photo[: 2 * side, :side, :channels].reshape(2, side, side, channels)
    return np.concatenate([cover, cover ^ (np.random.default_rng(0).random(cover.shape) < 0.3)], axis=-1)


def views_batch(photo):
    """Grey pairs, each image with a flat map."""
    return np.insert(pairs_batch(photo), [1, 2], 128, axis=-1)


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
    assert build_detector("srnet", 1).count_params() == pytest.approx(4.78e6, rel=0.002)
    layers = build_regressor("res", 1, 1).layers
    assert len({layer.name.split("_")[0] for layer in layers if layer.name.startswith("layer")}) == 12
    assert sum(isinstance(layer, InstanceVarianceNormalization) for layer in layers) == 22


def test_the_default_detector_follows_the_device():
    assert [make_recipe(on_gpu=on_gpu).detector for on_gpu in (False, True)] == ["srnet-lite", "srnet"]
    assert make_recipe(on_gpu=True, detector="srnet-lite").detector == "srnet-lite"


def test_srnet_scores_an_image_the_same_alone_and_beside_its_twin(photo):
    trainer, batch = DetectorTrainer(recipe(detector="srnet"), 0), views_batch(photo)
    before = trainer.detector.get_layer("layer1_norm").moving_mean.numpy()
    trainer.train_step(batch)
    trainer.settle(iter([batch, batch]))
    assert not np.allclose(trainer.detector.get_layer("layer1_norm").moving_mean, before)
    images = np.concatenate(np.split(batch, 2, axis=-1))[..., :1].astype(np.float32)
    assert np.allclose(trainer.detector(images)[:1], trainer.detector(images[:1]), rtol=1e-3, atol=1e-3)


def test_bitmix_labels_are_the_share_of_changes_that_moved(photo):
    cover, stego = np.split(views_batch(photo).astype(np.float32), 2, axis=-1)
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


@pytest.mark.parametrize("generator", ["res", "fc", "cnn"])
def test_every_regressor_learns(photo, generator):
    keras.utils.set_random_seed(0)
    trainer = RegressorTrainer(recipe(preset="paper", generator=generator, channels=3), 0)
    losses = [float(trainer.train_step(pairs_batch(photo, 3, 16))["loss"]) for _ in range(6)]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("generator", ["res", "fc", "cnn"])
def test_every_corrector_learns(photo, generator):
    keras.utils.set_random_seed(0)
    pair = Pair(*map(Samples.of, np.dsplit(pairs_batch(photo, 3)[0], 2)))
    imitator = fit_imitator([pair])[0]
    trainer = CorrectorTrainer(recipe(generator=generator, channels=3), imitator.steps, 0)
    losses = [float(trainer.train_step(training_planes(imitator, pair)[None])["loss"]) for _ in range(6)]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(("design", "planes"), [("pixels", 2), ("pixels", 4), ("jpeg", 3)])
def test_bfloat16_gives_nearly_the_outputs_of_float32(photo, design, planes):
    exact, quick = (build_detector(design, planes, dtype) for dtype in ("float32", "bfloat16"))
    quick.set_weights(exact.get_weights())
    views = np.dstack([photo, photo])[None, :64, :64, :planes].astype(np.float32)
    expected = np.asarray(exact(views))
    assert np.abs(quick(views) - expected).max() < 0.03 * np.abs(expected).max()
