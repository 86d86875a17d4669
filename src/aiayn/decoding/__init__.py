"""Beam search (section 6.1 of the paper)."""
