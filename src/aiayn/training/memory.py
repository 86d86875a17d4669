"""Fitting a training into the memory at hand, or refusing it before anything is allocated."""

import os
from dataclasses import replace

import torch

from aiayn.base.errors import UserError
from aiayn.base.resources import memory_limit, size_text
from aiayn.kernels.gpus import gpu_memory
from aiayn.training.footprint import BYTES_A_PAIR, PROCESS_BYTES, Size, training_bytes
from aiayn.training.settings import TrainingSettings

FEWEST_TOKENS = 100  # in a part that is worth suggesting
CARD_SHARE = 0.8  # of a GPU's memory that a pass is fitted into; the allocator leaves gaps


def fitted(size: Size, recipe: TrainingSettings, device: torch.device) -> TrainingSettings:
    """If `micro_batch_tokens` is unset, a GPU takes a batch in the fewest parts that fit it."""
    if recipe.micro_batch_tokens or device.type != "cuda":
        return recipe
    room = CARD_SHARE * gpu_memory(device)
    sizes = (-(-recipe.batch_tokens // parts) for parts in range(1, recipe.batch_tokens + 1))
    for tokens in sizes:
        if tokens <= FEWEST_TOKENS or training_bytes(size, recipe, 0, True, tokens) <= room:
            break
    return replace(recipe, micro_batch_tokens=tokens)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + PROCESS_BYTES
    return memory_limit() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def require_memory(
    run: str, size: Size, recipe: TrainingSettings, pairs: int, device: torch.device, tokens: int
) -> None:
    free, gpu = free_bytes(device), device.type == "cuda"

    def need(tokens: int) -> int:
        return training_bytes(size, recipe, pairs, gpu, tokens)

    on_host = PROCESS_BYTES + BYTES_A_PAIR * pairs
    if gpu and on_host > (host := free_bytes(torch.device("cpu"))):
        raise UserError(
            f"{run} needs about {size_text(on_host)} of the host's memory for each GPU, and "
            f"{size_text(host)} is free. Give the job more memory, or set data.train_limit."
        )
    if need(tokens) <= free:
        return
    halves = (tokens >> shift for shift in range(1, tokens.bit_length()))
    fitting = next((half for half in halves if half >= FEWEST_TOKENS and need(half) <= free), None)
    cure = "Lower model.d_model, model.d_ff or model.N, as no batch is small enough"
    if fitting:
        cure = f"Lower train.micro_batch_tokens to {fitting}, for the same batch from step 1"
    raise UserError(
        f"{run} needs about {size_text(need(tokens))} of {'GPU ' * gpu}memory, and "
        f"{size_text(free)} is free. {cure}, or run fewer jobs at once."
    )
