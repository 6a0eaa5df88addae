"""All that a carrier needs of the layered layout."""

from ganash_tf.carriers.layered.reading import extract, holds_message
from ganash_tf.carriers.layered.writing import embed, room

__all__ = ["embed", "extract", "holds_message", "room"]
