"""From published datasets, users' files or a grammar to clean, aligned text."""
