"""Tests on the DCT coefficients of JPEGs."""
