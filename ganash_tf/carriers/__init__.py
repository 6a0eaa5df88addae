"""The ways in which an image can carry a message."""
