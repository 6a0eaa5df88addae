"""The carrier for lossless images: symbols in the values of single pixels."""
