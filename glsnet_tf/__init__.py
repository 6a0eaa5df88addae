"""Finding: detectors from a few pairs (GLSNet), and the embedders that make pairs. Keras loads only for training."""

from glsnet_tf.detection import Verdict, detect
from glsnet_tf.evaluation import summary
from glsnet_tf.pairs import make_pairs
from glsnet_tf.training import train

__all__ = ["Verdict", "detect", "make_pairs", "summary", "train"]
