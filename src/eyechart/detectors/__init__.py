"""Detectors that find the regions that a question names."""
