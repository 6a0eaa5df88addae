"""The measurements in the manual, and the scripts that make shipped models. See docs/measuring.md."""
