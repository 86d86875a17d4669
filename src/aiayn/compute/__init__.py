"""Making good use of the machine. Nothing here knows of the Transformer."""
