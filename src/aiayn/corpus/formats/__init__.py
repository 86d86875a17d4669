"""Readers for the kinds of file that users bring. Each yields normalised pairs."""
