"""`dvc repro`, with independent stages side by side. DVC's own locks keep them apart.

On a CPU, small models train faster as one thread each than as several threads in turn.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.origin import cores
from aiayn.base.progress import duration, say
from aiayn.pipeline.schedule import Chain, chains, stale_stages

MAX_DEFAULT_JOBS = 8  # Past this, jobs mostly wait for DVC's lock.
BYTES_FOR_A_JOB = 2 << 30


def reproduce(jobs: int | None) -> None:
    """Bring every stage up to date. `jobs` defaults to one for each GPU, or else each core."""
    started = time.monotonic()
    # Until the settings are resolved, every stage looks as if it might have to run.
    say("Checking the settings.")
    # DVC would stumble over a broken link before `configure` can explain it.
    for link in paths.WATCHED.glob("*"):
        if not link.exists():
            link.unlink()
    if not _run_dvc(["configure"], {}):
        raise UserError("Nothing was trained, because the settings could not be resolved.")
    waiting = chains(stale_stages())
    if not waiting:
        say("Everything is up to date.")
        return
    gpus = _gpus()
    # Threads change the weights, so they must not depend on free memory or on what is stale.
    wanted = jobs or len(gpus) or min(cores(), MAX_DEFAULT_JOBS)
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(cores() // wanted, 1))
    affordable = max(psutil.virtual_memory().available // BYTES_FOR_A_JOB, 1)
    slots = [{"OMP_NUM_THREADS": threads} for _ in range(jobs or min(wanted, affordable))]
    for number, slot in enumerate(slots):
        slot["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)] if gpus else ""
    _run_all(waiting, slots, started)


def _run_all(waiting: list[Chain], free: list[dict[str, str]], started: float) -> None:
    total = sum(len(chain.stages) for chain in waiting)
    say(f"{total} stage(s) to bring up to date, at most {len(free)} at a time.")
    running: dict[Future[bool], tuple[Chain, dict[str, str]]] = {}
    done: set[Chain] = set()
    failed: list[str] = []
    with ThreadPoolExecutor(len(free)) as pool:
        try:
            while running or (waiting and not failed):
                ready = [chain for chain in waiting if chain.after <= done and not failed]
                for chain in ready[: len(free)]:
                    waiting.remove(chain)
                    slot = free.pop()
                    running[pool.submit(_run_dvc, chain.stages, slot)] = chain, slot
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    chain, slot = running.pop(future)
                    free.append(slot)
                    if not future.result():
                        failed.append(chain.stages[0])
                        continue
                    done.add(chain)
                    count, elapsed = sum(len(c.stages) for c in done), time.monotonic() - started
                    say(f"[{count}/{total}, {duration(elapsed)}] {', '.join(chain.stages)}")
        except KeyboardInterrupt:
            _stop_stages()
            raise
    if failed:
        raise UserError(
            f"The work that starts at {' and '.join(failed)} failed; the cause is above. "
            "What is finished is kept, so mend it and run again."
        )


def _run_dvc(stages: list[str], slot: dict[str, str]) -> bool:
    """Pass on what the stages and DVC's errors say, but not DVC's commentary on stdout."""
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", "repro", "--single-item", *stages]
    # The stages' `python` is this one, whether or not its environment was activated.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    with subprocess.Popen(
        command,
        env=os.environ | slot | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stderr or ():
            say(line.rstrip())
    return process.returncode == 0


def _stop_stages() -> None:
    """Ctrl-C reaches the stages by itself, but a signal sent to this process alone does not."""
    time.sleep(1)  # A stage that is already stopping should not be interrupted again.
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.terminate()


def _gpus() -> list[str]:
    """The usable ones, as `CUDA_VISIBLE_DEVICES` names them."""
    from aiayn.compute.gpus import usable_gpus  # Slow, and not needed when all is up to date.

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[number] if visible else str(number) for number in usable_gpus()]
