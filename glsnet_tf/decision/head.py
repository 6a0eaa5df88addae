"""The detector's last step, fitted on whole images.

The network trains on small crops, where noise limits it. On a whole image the noise averages out and what remains is
bias from the image's content, which other weights on the same features cancel far better.
"""

from dataclasses import dataclass

import numpy as np

from glsnet_tf.imitation.regression import logistic
from pipelines.arrays import Floats

_FEWEST_COVERS = 200
_LARGEST_DEVIATIONS = 5.0  # Keeps an image unlike any in training from swinging the result.
_DEVIATION_FLOOR = 0.1  # Long training leaves features that seldom fire, and scaling them up only adds noise.
_RIDGE = 3.0


@dataclass(frozen=True)
class Head:
    """Logistic regression on a network's outputs, the first of which is its own logit."""

    mean: Floats
    deviation: Floats
    weights: Floats

    def __call__(self, outputs: Floats) -> Floats:
        return _terms(outputs, self.mean, self.deviation) @ self.weights


def fit_heads(covers: Floats, stegos: Floats) -> list[Head]:
    """From (pairs, outputs) arrays: a head that passes the logit through and, with enough covers, a fitted one."""
    outputs, labels = np.concatenate([covers, stegos]), np.repeat([False, True], len(covers))
    mean, deviation = outputs.mean(axis=0), outputs.std(axis=0)
    deviation += _DEVIATION_FLOOR * deviation[1:].mean() + 1e-6
    terms = _terms(outputs, mean, deviation)
    plain = Head(mean, deviation, np.eye(terms.shape[1])[0])
    # Several stegos of one cover say nothing more about content.
    if len(np.unique(covers, axis=0)) < _FEWEST_COVERS:
        return [plain]
    return [plain, Head(mean, deviation, logistic(terms, labels, _RIDGE, np.zeros(terms.shape[1]))[0])]


def sigmoid(values: Floats | float) -> Floats:
    return (1 + np.tanh(np.asarray(values) / 2)) / 2


def _terms(outputs: Floats, mean: Floats, deviation: Floats) -> Floats:
    """Products with the logit let its weight depend on the content."""
    standard = (outputs - mean) / deviation
    logit, features = standard[..., :1], standard[..., 1:].clip(-_LARGEST_DEVIATIONS, _LARGEST_DEVIATIONS)
    features = np.concatenate([features, np.ones_like(logit)], axis=-1)
    return np.concatenate([logit, features, np.tanh(logit) * features, np.tanh(4 * logit) * features], axis=-1)
