"""Beam search (section 6.1 of the paper), and the way from a document to its translation."""
