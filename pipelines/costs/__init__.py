"""What it costs to change each sample of an image by one, and how costs become changes.

Each method's `costs` is a pure function that gives finite float32 of its input's shape. `payload` holds the one solver
and the one sampler.
"""

from pipelines.costs import hill, juniward, mipod, payload, suniward, uerd, wow

__all__ = ["hill", "juniward", "mipod", "payload", "suniward", "uerd", "wow"]
