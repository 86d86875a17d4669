"""Sizes that are also needed where torch or Numba is not loaded."""

CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS = 384, 8192  # whose logits exist at one time
# Tokens at once × d_model. Smaller trainings are too short to repay compiling the loops.
ELEMENTS_FOR_LOOPS = 400 * 128
SQUARE = 64  # the side of a block in feed_forward_loops.py, and the bits in one of its words
