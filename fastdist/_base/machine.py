"""How much of the machine this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache

MOST_WORKERS = 1024
ALWAYS_FREE = 2**27  # bytes that are not worth asking about


def _words(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().split()
    except OSError:
        return []


def _cgroups(controller: str) -> Iterator[str]:
    """The folders of this process's control group and of its ancestors, in version 1 or 2."""
    for line in _words("/proc/self/cgroup"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            parts = path.rstrip("/").split("/")
            for depth in range(len(parts)):
                yield os.path.join("/sys/fs/cgroup", controllers, *parts[: depth + 1])


@cache
def cpu_quota() -> int:
    """The number of cores that a container's quota pays for."""
    cores = MOST_WORKERS
    for folder in _cgroups("cpu"):
        words = _words(f"{folder}/cpu.max")
        words = words or _words(f"{folder}/cpu.cfs_quota_us") + _words(f"{folder}/cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return cores


def usable_cores() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, cpu_quota())


def threads_asked_for() -> int:
    """OMP_NUM_THREADS, for a build without OpenMP."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or MOST_WORKERS


def _field(path: str, *names: str) -> int | None:
    words = _words(path)
    return next((int(words[words.index(name) + 1]) for name in names if name in words), None)


def free_memory() -> int:
    """Bytes that can be filled without the process being killed."""
    kilobytes = _field("/proc/meminfo", "MemAvailable:")
    if kilobytes is not None:
        free = 1024 * (kilobytes + (_field("/proc/meminfo", "SwapFree:") or 0))
    elif sys.platform == "win32":
        free = sys.maxsize  # Windows does not overcommit: the allocation itself fails
    else:
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for folder in _cgroups("memory"):
        limit = _words(f"{folder}/memory.max") or _words(f"{folder}/memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            free = min(free, int(limit[0]) - (_field(f"{folder}/memory.stat", "anon", "total_rss") or 0))
    return max(free, 0)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuses an allocation that the system would grant, only to kill the process when it is filled."""
    if size > ALWAYS_FREE and size > (free := free_memory()):
        raise MemoryError(f"{what} needs {size / 1e9:,.2f} GB and {free / 1e9:,.2f} GB is free: {advice}")
