"""What follows a detector's network: its head, its threshold and its figures."""

import numpy as np
import pytest

from glsnet_tf.decision.calibration import calibrate
from glsnet_tf.decision.head import fit_heads
from glsnet_tf.fewshot.scoring import wilson_interval
from pipelines.measure.metrics import auc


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
