"""This process's place among those that `torchrun` or a Slurm job started, or alone."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from aiayn.base.progress import warn


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files and reports progress."""
        return self.rank == 0

    def sum(self, tensor: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(tensor)
        return tensor

    def broadcast(self, answer: bool) -> bool:
        """The leader's answer, for every rank."""
        answers = [answer]
        if self.count > 1:
            dist.broadcast_object_list(answers)
        return answers[0]

    def wait(self) -> None:
        if self.count > 1:
            dist.barrier()


@contextmanager
def join_ranks(device: torch.device) -> Iterator[Ranks]:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    try:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        yield Ranks(dist.get_rank(), dist.get_world_size())
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error)):
            raise
        warn(
            f"Rank {os.environ['RANK']} lost touch with another ({str(error).splitlines()[0]}). "
            "Once all are started again, training goes on from the last checkpoint."
        )
        sys.exit(os.EX_TEMPFAIL)  # Unlike a user's error, this is worth another try.
    # Not after an error: NCCL would wait here for ranks that are themselves waiting for this one.
    dist.destroy_process_group()
