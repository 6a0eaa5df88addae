"""Measuring `encode --robust`: what it survives, what other tools survive, and how well a detector finds it."""
