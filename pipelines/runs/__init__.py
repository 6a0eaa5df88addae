"""Trained models at rest: run folders, the shipped ones, and inference without Keras."""
