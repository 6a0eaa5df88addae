"""What generators and detectors are built from."""
