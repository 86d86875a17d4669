"""The aiayn command."""
