"""Time and memory: of the commands and functions beside other tools, of `detect`, and of training."""
