"""Finding: the embedders that a detector is trained against, and the cover and stego pairs that they make."""

from glsnet_tf.pairs import make_pairs

__all__ = ["make_pairs"]
