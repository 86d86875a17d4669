"""Scores of translations and of trees, and their resampling."""
