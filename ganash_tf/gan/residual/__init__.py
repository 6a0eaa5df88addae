"""The `paper` preset: the paper's three networks with a residual output, and their training."""
