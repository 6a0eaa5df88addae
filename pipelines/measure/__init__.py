"""Figures and plots of how images differ and how well scores separate."""
