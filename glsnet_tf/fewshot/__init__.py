"""`train-glsnet`: from a few real pairs to a detector."""
