"""Run by each of two ranks, of which only the leader validates: save the error that it ends in."""

import math
import sys
from pathlib import Path

import torch.distributed as dist

from aiayn.base.errors import UserError
from aiayn.training import loop
from aiayn.training.ranks import join_ranks
from small import CPU, run_job, small_job

loop.perplexity = lambda *_: math.nan
try:
    with join_ranks(CPU) as ranks:
        run_job(small_job(Path(sys.argv[1]), Path("resume"), ranks=ranks))
except UserError as error:
    assert dist.is_initialized()  # Destroying NCCL's group after an error can hang.
    Path(str(ranks.rank)).write_text(str(error))
    dist.destroy_process_group()
