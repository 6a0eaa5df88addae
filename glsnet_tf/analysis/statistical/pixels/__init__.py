"""Tests on the pixels of lossless images."""
