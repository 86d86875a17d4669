"""Making good use of the machine. The fast paths wrap a built model; see accelerate.py."""
