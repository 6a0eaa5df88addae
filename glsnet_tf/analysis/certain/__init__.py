"""Tests that find the hidden data itself, or a file's structure altered to hold it."""

from glsnet_tf.analysis.evidence import Check

CHECKS: tuple[Check, ...] = ()
