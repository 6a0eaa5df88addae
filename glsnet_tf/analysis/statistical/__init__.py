"""Tests of statistics that hold in clean images from any source. docs/detection-tests.md has their error rates."""

from glsnet_tf.analysis.evidence import Check
from glsnet_tf.analysis.statistical.coefficients import shrinkage, swaps, symmetry
from glsnet_tf.analysis.statistical.pixels import former_jpeg, low_bits

CHECKS: tuple[Check, ...] = (low_bits.check, former_jpeg.check, symmetry.check, swaps.check, shrinkage.check)
