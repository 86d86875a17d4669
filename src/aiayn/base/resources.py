"""What this process shares with others: the disk, the memory, the cores, and file locks."""

import math
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from aiayn.base.errors import UserError
from aiayn.base.progress import notice

_CGROUPS = Path("/sys/fs/cgroup")


def size_text(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"


def require_disk(needs: Mapping[Path, int], purpose: str) -> None:
    """Refuse if these folders, which need not exist yet, lack room for so many more bytes."""
    by_disk: Counter[int] = Counter()
    for folder, size in needs.items():
        place = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        disk = place.stat().st_dev
        by_disk[disk] += size
        free = shutil.disk_usage(place).free
        if by_disk[disk] > free:
            raise UserError(
                f"{purpose} needs about {size_text(by_disk[disk])} on the disk of {folder}, which "
                f"has {size_text(free)} free. Free some space and run again."
            )


def memory_limit() -> int:
    """The most that this process could hold now, within any limit of a scheduler or container."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, IndexError):
        in_use = _bytes("/proc/self/status", "VmRSS")
        limits.append(in_use + _bytes("/proc/meminfo", "MemAvailable"))
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # A group without a limit says "max".
                limits.append(int((group / name).read_text()))
    return min(limits)


def cores() -> int:
    """Those that this process may use. `joblib.cpu_count` would miss a nested cgroup's quota."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # Without a limit the quota is "max" or -1.
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _bytes(file: str, field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path(file).read_text())[0])


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and the groups above it, in versions 2 and 1."""
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            root = _CGROUPS / controller if controllers else _CGROUPS
            yield from (root / level for level in (group, *group.parents))


@contextmanager
def file_lock(
    path: Path, waiting: str, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """`meanwhile` is called once a second during a wait."""
    from filelock import FileLock, Timeout  # Slow to import, and checking settings needs no lock.

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    for second in count():
        with suppress(Timeout):
            held = lock.acquire(timeout=1)
            break
        if not second:
            notice(waiting)
        meanwhile()
    with held:
        yield
