"""Files and standard streams: images in and out, and outputs that appear whole or not at all."""
