"""Bits to symbols and back, with no knowledge of images or models."""
