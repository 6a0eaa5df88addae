"""`detect`: verdicts on suspect images."""
