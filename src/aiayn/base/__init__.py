"""Errors, atomic writes, progress and the places where files go."""
