"""All that a carrier needs of the layered layout."""

from ganash_tf.carriers.layered.reading import extract, extract_by_witness, holds_message
from ganash_tf.carriers.layered.writing import embed, room

__all__ = ["embed", "extract", "extract_by_witness", "holds_message", "room"]
