"""Sizes that estimates of memory also need, where torch is not loaded."""

CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS = 384, 8192  # whose logits exist at one time
