"""Tests of statistics that hold in clean images from any source."""

from glsnet_tf.analysis.evidence import Check

CHECKS: tuple[Check, ...] = ()
