"""The one training loop, from planning to checkpoints. Nothing outside this folder names a Keras backend."""
