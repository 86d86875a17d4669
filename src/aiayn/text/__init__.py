"""The subword vocabulary."""
