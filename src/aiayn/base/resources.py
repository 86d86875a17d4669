"""The disk and the memory that this process can still use."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from aiayn.base.errors import UserError

_CGROUPS = Path("/sys/fs/cgroup")


def size_text(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"


def require_disk(needs: Mapping[Path, int], purpose: str) -> None:
    """Refuse if these folders, which need not exist yet, lack room for so many more bytes."""
    by_disk: Counter[int] = Counter()
    for folder, size in needs.items():
        place = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        by_disk[disk := place.stat().st_dev] += size
        if by_disk[disk] > (free := shutil.disk_usage(place).free):
            raise UserError(
                f"{purpose} needs about {size_text(by_disk[disk])} on the disk of {folder}, which "
                f"has {size_text(free)} free. Free some space and run again."
            )


def memory_limit() -> int:
    """The most that this process could hold now, within any limit of a scheduler or container."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, IndexError):
        limits.append(
            _bytes("/proc/meminfo", "MemAvailable") + _bytes("/proc/self/status", "VmRSS")
        )
    with suppress(OSError):
        for path in _limit_files(Path("/proc/self/cgroup").read_text()):
            with suppress(OSError, ValueError):  # A group without a limit says "max".
                limits.append(int(path.read_text()))
    return min(limits)


def _bytes(file: str, field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path(file).read_text())[0])


def _limit_files(membership: str) -> Iterator[Path]:
    """Those of this process's control group and the groups above it, in versions 2 and 1."""
    for line in membership.splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                yield _CGROUPS / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield _CGROUPS / "memory" / level / "memory.limit_in_bytes"
