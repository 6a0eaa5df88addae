"""What generators and detectors see of an image, whether it is pixels or a JPEG."""
