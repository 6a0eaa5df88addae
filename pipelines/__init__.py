"""What hiding and finding share: image files, data sets, training, inference, metrics and plots."""
