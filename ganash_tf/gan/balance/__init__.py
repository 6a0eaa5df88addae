"""GANash's default encoder, which says how likely each change of a pixel should be, and its training."""
