"""Trained models on disk: run folders and how they are replaced, the shipped ones, and inference without Keras."""
