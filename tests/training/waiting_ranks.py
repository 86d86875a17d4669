"""Run by each of two ranks: claim a folder that is locked for longer than their time-out."""

import sys
from datetime import timedelta
from pathlib import Path
from threading import Timer

import torch
from filelock import FileLock
from torch.distributed.distributed_c10d import _set_pg_timeout

from aiayn.training.ranks import join_ranks
from aiayn.training.resuming import claim_folder, lock_of

folder = Path(sys.argv[1], "resume/run-0")
with join_ranks(torch.device("cpu")) as ranks:
    if ranks.leads:
        lock_of(folder).parent.mkdir(parents=True)
        other_job = FileLock(lock_of(folder), thread_local=False)
        other_job.acquire()
        Timer(6, other_job.release).start()
    ranks.wait()
    _set_pg_timeout(timedelta(seconds=4))
    with claim_folder("run", folder, 1, ranks, "fp32", lambda: None) as start:
        Path(sys.argv[1], str(ranks.rank)).write_text(start["id"])
