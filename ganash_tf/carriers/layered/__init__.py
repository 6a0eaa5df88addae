"""The layout that the pixel and JPEG carriers share: a sealed message in the polar syndromes of any samples."""
