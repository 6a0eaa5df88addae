"""Tests that find the hidden data itself, or a file's structure altered to hold it."""

from glsnet_tf.analysis.certain import low_planes, own, structure
from glsnet_tf.analysis.evidence import Check

CHECKS: tuple[Check, ...] = (structure.check, low_planes.check, own.check)
