"""Finding: detectors from a few pairs (GLSNet), and the embedders that make pairs. Keras loads only for training."""

from glsnet_tf.analysis.detection import detect
from glsnet_tf.analysis.evidence import Finding
from glsnet_tf.analysis.verdict import Verdict
from glsnet_tf.embedders.pairs import make_pairs
from glsnet_tf.fewshot.scoring import summary
from glsnet_tf.fewshot.train import train

__all__ = ["Finding", "Verdict", "detect", "make_pairs", "summary", "train"]
