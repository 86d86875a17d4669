"""Scores of translations and of trees, and the statistics of a difference."""
