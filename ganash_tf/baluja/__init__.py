"""Baluja-Net: a whole image inside another."""
