"""Finding: detectors from a few pairs (GLSNet), and the embedders that make pairs. Keras loads only for training."""

from typing import TYPE_CHECKING

from pipelines.late_imports import late_names

__all__ = ["Finding", "Verdict", "detect", "make_pairs", "summary", "train"]

_LATE = {
    "Finding": "glsnet_tf.analysis.evidence",
    "Verdict": "glsnet_tf.analysis.verdict",
    "detect": "glsnet_tf.analysis.detection",
    "make_pairs": "glsnet_tf.embedders.pairs",
    "summary": "glsnet_tf.fewshot.scoring",
    "train": "glsnet_tf.fewshot.train",
}

if TYPE_CHECKING:
    from glsnet_tf.analysis.detection import detect
    from glsnet_tf.analysis.evidence import Finding
    from glsnet_tf.analysis.verdict import Verdict
    from glsnet_tf.embedders.pairs import make_pairs
    from glsnet_tf.fewshot.scoring import summary
    from glsnet_tf.fewshot.train import train
else:
    __getattr__, __dir__ = late_names(__name__, _LATE)
