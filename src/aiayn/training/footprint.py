"""How much memory a training takes, worked out from its settings alone."""

from aiayn.model.settings import ModelSettings
from aiayn.training.settings import CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS, TrainingSettings

PROCESS_BYTES = 450_000_000  # Python, torch and MLflow, or CUDA's own
BYTES_A_PAIR = 64  # lengths, offsets and an epoch's order; the tokens stay on disk
HEAP_GAPS = 1.5  # Tensors of changing sizes come and go, and leave holes that fit no other.
PADDING, ATTENDED_KEYS = 1.2, 64  # Longer sentences go through kernels that keep no scores.


def training_bytes(
    s: ModelSettings, recipe: TrainingSettings, vocab_size: int, pairs: int, gpu: bool, tokens: int
) -> int:
    """An estimate for one process, with `tokens` on each side of a forward pass."""
    weights = 4 * s.parameter_count(vocab_size)
    attention = 3 * s.d_model + s.h * (PADDING * (2 * s.d_k + s.d_v + ATTENDED_KEYS) + s.d_v)
    kept_a_token = s.N * (3 * attention + 2 * (3 * s.d_model + s.d_ff))
    activations = tokens * kept_a_token * (2.5 if gpu and recipe.precision != "fp32" else 4)
    logits = 8 * vocab_size * min(tokens, GPU_CHUNK_TOKENS if gpu else CPU_CHUNK_TOKENS)
    step = weights + activations + logits + 8 * vocab_size * s.d_model
    if gpu:
        return int(PROCESS_BYTES + 3 * weights + step)
    passing = HEAP_GAPS * (step + weights)  # Each lane has a gradient of its own.
    return int(PROCESS_BYTES + BYTES_A_PAIR * pairs + 3 * weights + passing)
