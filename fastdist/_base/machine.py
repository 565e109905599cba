"""How much of the machine this process may use."""

import math
import operator
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from .errors import Argument, bad_value, too_large

MOST_WORKERS = 1024
ALWAYS_FREE = 2**27  # bytes that are not worth asking about
# Whether OpenMP runtimes pin threads to cores, beginning with the one that loads them.
BINDING = sys.platform == "linux" and any(map(os.environ.get, ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")))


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
            # Controllers that share a mount may be listed in another order than its name has.
            for mount in {controllers, ",".join(sorted(controllers.split(","))), controllers and controller}:
                for depth in range(len(parts)):
                    yield os.path.join("/sys/fs/cgroup", mount, *parts[: depth + 1])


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


@cache
def _cores_before_binding() -> frozenset[int]:
    """Another library's runtime may have pinned this thread already, but not those that started before it."""
    cores: set[int] = set()
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            cores |= os.sched_getaffinity(int(thread))
    return frozenset(cores)


@contextmanager
def staying_unbound() -> Iterator[None]:
    """Around the loading of our OpenMP runtime: the caller's thread is not ours to pin."""
    cores = _cores_before_binding() and os.sched_getaffinity(0) if BINDING else None
    yield
    if cores:
        os.sched_setaffinity(0, cores)


def unbind() -> None:
    """Frees a thread of ours, since the leaders of all teams would be pinned to the same core."""
    os.sched_setaffinity(0, _cores_before_binding())


def usable_cores() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min(len(_cores_before_binding() if BINDING else os.sched_getaffinity(0)), cpu_quota())


def threads_asked_for() -> int:
    """OMP_NUM_THREADS, for a build without OpenMP."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or MOST_WORKERS


def worker_count(workers: int | None) -> int:
    """0 stands for the default, which -1 also asks for, as in SciPy."""
    if workers is None or operator.index(workers) == -1:
        return 0
    if workers < 1:
        raise bad_value(Argument("workers"), f" must be at least 1, not {workers}; leave it out for all cores")
    return min(workers, MOST_WORKERS)


def _total(path: str, *names: str) -> int:
    words = _words(path)
    return sum(int(words[words.index(name) + 1]) for name in names if name in words)


def free_memory() -> int:
    """Bytes that can be filled without the process being killed."""
    if kilobytes := _total("/proc/meminfo", "MemAvailable:", "SwapFree:"):
        free = 1024 * kilobytes
    elif sys.platform == "win32":
        free = sys.maxsize  # Windows does not overcommit: the allocation itself fails
    else:
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for folder in _cgroups("memory"):
        limit = _words(f"{folder}/memory.max") or _words(f"{folder}/memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            stat = f"{folder}/memory.stat"  # the cache of files can be given back, but not shared memory
            free = min(
                free, int(limit[0]) - (_total(stat, "total_rss", "total_shmem") or _total(stat, "anon", "shmem"))
            )
    return max(free, 0)


def require_memory(size: int, what: str, *advice: str | Argument) -> None:
    """Refuses an allocation that the system would grant, only to kill the process when it is filled."""
    if size > ALWAYS_FREE and size > (free := free_memory()):
        raise too_large(f"{what} needs {size / 1e9:,.2f} GB and {free / 1e9:,.2f} GB is free: ", *advice)
