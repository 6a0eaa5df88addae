"""From a network's outputs and hand-made features to a score: two classifiers, and the threshold."""
