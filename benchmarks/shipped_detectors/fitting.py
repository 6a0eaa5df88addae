"""Fitting one of a classifier's networks, with PyTorch.

A network is several experts side by side, each trained alone on its own part of the features. On a new source one of
them is often misled, but seldom all: one network on all the features had far more false alarms.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from glsnet_tf.analysis.learned.classifier import Classifier
from pipelines.arrays import Floats

_AXES = 12
_WIDTHS = 48, 24
_BATCH = 256
_RUN = 8  # Tiles stay together in runs of this many, so that a batch has most covers beside their stegos.


@dataclass(frozen=True)
class Expert:
    columns: NDArray[np.intp]  # Of the features.
    epochs: int
    noise: float  # Added to the whitened features.
    damping: float = 0.03  # Whitening enlarges no direction whose variance is much below this.
    smoothing: float = 0.002  # Of the labels.


# Pixels: the variances (colour only); those with the spectrum and histograms; and everything. Each has the size too.
# JPEG: the pulls, ratios and modes; the counts and modes; and the breaks between blocks. Each has the table too.
EXPERTS = {
    "colour": [Expert(np.r_[:45, -1], 20, 0.01, 0.003), Expert(np.r_[:217, -1], 16, 0.03), Expert(np.r_[:783], 9, 0.1)],
    "grey": [Expert(np.r_[:84, -1], 16, 0.012), Expert(np.r_[:572], 9, 0.04)],
    "jpeg": [
        Expert(columns, 8, 0.06, 0.05, 0.02)
        for columns in (np.r_[1320:1946], np.r_[:680, 1320:1329, 1793:1946], np.r_[680:1329])
    ],
}


def fit(features: Floats, labels: NDArray[Any], classes: int, experts: list[Expert]) -> Classifier:
    """From (tiles, features), and labels with 0 for clean. The weights are rounded as they will be stored."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + 0.002
    standard = (features - centre) / spread
    covariance = standard.T @ standard / len(standard)
    parts = zip(*(_trained(expert, standard, covariance, labels, classes) for expert in experts), strict=True)
    first, first_bias, second, second_bias, last, last_bias = parts
    joined = [
        np.linalg.eigh(covariance)[1][:, -_AXES:],
        *(np.hstack(first), np.hstack(first_bias)),
        *(block_diag(*second), np.hstack(second_bias)),
        *(np.vstack(last) / len(experts), np.mean(last_bias, axis=0)),
    ]
    rounded = (part.astype(np.float16) for part in joined)
    return Classifier(*(part[None].astype(np.float32) for part in (centre[None], spread[None], *rounded)))


def _trained(expert: Expert, standard: Floats, covariance: Floats, labels: NDArray[Any], classes: int) -> list[Floats]:
    """Each layer's weights and bias. The first has zeros for the features that the expert does not see."""
    import torch

    torch.manual_seed(0)
    # What hiding changes lies in directions that vary little between covers, which whitening brings out.
    variances, axes = np.linalg.eigh(covariance[np.ix_(expert.columns, expert.columns)])
    whitening = axes / np.sqrt(variances + expert.damping)
    inputs, targets = torch.from_numpy(standard.take(expert.columns, axis=1) @ whitening), torch.from_numpy(labels)
    layers = list(map(torch.nn.Linear, [len(axes), *_WIDTHS], [*_WIDTHS, classes]))
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    steps = len(inputs) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, expert.epochs * steps, pct_start=0.1)
    noise = expert.noise * torch.randn(16 * _BATCH, len(axes))  # Drawing it anew would take most of the time.
    for epoch in range(expert.epochs):
        order = (torch.randperm(len(inputs) // _RUN)[:, None] * _RUN + torch.arange(_RUN) + epoch).ravel() % len(inputs)
        for batch in order.split(_BATCH)[:steps]:
            start = int(torch.randint(15 * _BATCH, ()))
            logits = network(inputs[batch] + noise[start : start + _BATCH])
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, targets[batch], label_smoothing=expert.smoothing).backward()
            optimiser.step()
            schedule.step()
    first, *rest = (part.detach().numpy() for layer in layers for part in (layer.weight.T, layer.bias[None]))
    for_all = np.zeros((standard.shape[1], first.shape[1]), np.float32)
    for_all[expert.columns] = whitening @ first
    return [for_all, *rest]
