"""Attacks that print words in the picture. They only ask, so they work on any model."""
