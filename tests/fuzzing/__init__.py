"""Fuzz targets for the parsers that we wrote, and their runner. See docs/robustness.md.

A target takes any bytes. It returns, or raises a `StegoError`; anything else is a finding.
"""
