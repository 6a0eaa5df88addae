"""The secrecy table: how well two detectors that were trained against a method find its stegos."""
