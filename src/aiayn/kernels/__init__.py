"""Fast paths. They wrap a built model (see accelerate.py), and each has a plain reference."""

# Tokens whose logits exist at one time in loss.py. The memory estimate needs these without torch.
CPU_CHUNK_TOKENS = 384
GPU_CHUNK_TOKENS = 8192
