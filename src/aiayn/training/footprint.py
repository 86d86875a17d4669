"""How much memory a training takes. The scheduler asks too, so this needs no torch."""

from dataclasses import dataclass

from aiayn.kernels.sizes import CPU_CHUNK_TOKENS, ELEMENTS_FOR_LOOPS, GPU_CHUNK_TOKENS
from aiayn.training.settings import TrainingSettings

PROCESS_BYTES = 450_000_000  # Python, torch and MLflow, or CUDA's own
LOOPS_BYTES = 120_000_000  # Numba, on a CPU
BYTES_A_PAIR = 64  # lengths, offsets and an epoch's order; the tokens stay on disk
HEAP_GAPS = 1.5  # Tensors of changing sizes come and go, and leave holes that fit no other.


@dataclass(frozen=True)
class Size:
    """Of a built model; see size.py."""

    params: int
    kept_a_token: int  # numbers, for the backward pass
    vocab_size: int
    d_model: int


def training_bytes(size: Size, recipe: TrainingSettings, pairs: int, gpu: bool, tokens: int) -> int:
    """An estimate for one process, with `tokens` on each side of a forward pass."""
    weights = 4 * size.params
    activations = tokens * size.kept_a_token * (2.5 if gpu and recipe.precision != "fp32" else 4)
    logits = 8 * size.vocab_size * min(tokens, GPU_CHUNK_TOKENS if gpu else CPU_CHUNK_TOKENS)
    step = weights + activations + logits + 8 * size.vocab_size * size.d_model
    if gpu:
        return int(PROCESS_BYTES + 3 * weights + step)
    passing = HEAP_GAPS * (step + weights)  # Each lane has a gradient of its own.
    loops = LOOPS_BYTES if tokens * size.d_model >= ELEMENTS_FOR_LOOPS else 0
    return int(PROCESS_BYTES + loops + BYTES_A_PAIR * pairs + 3 * weights + passing)
