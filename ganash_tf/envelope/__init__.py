"""A message's bytes to sealed bytes and back: keys, compression, encryption and parity."""
