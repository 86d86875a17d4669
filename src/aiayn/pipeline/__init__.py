"""Drives DVC: stages side by side, and the list of experiments."""
