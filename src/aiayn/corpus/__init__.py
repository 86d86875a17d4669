"""From addresses or a grammar to clean, aligned text."""
