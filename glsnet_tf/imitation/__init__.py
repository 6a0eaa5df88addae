"""The generator: a model of how a tool changes an image, fitted to a few pairs, that makes stegos like the tool's."""
