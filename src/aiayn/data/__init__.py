"""Encoded corpora on disk, and batches by token count."""
