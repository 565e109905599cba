"""How a limit on the process's memory is shared out."""

import ctypes
import math
import re
import sys
from typing import Any, NamedTuple

from .._base.errors import Argument, bad_call, bad_value
from .._base.machine import free_memory
from .._native.engine.threads import threads_for

RESERVE = 48 * 2**20  # for readers, kernels yet to be loaded, and what the allocator keeps
LEAST_ROOM = 32 * 2**20
THREAD_ROOM = 32 * 2**20  # a thread of a search has up to 9 MB of its own
MOST_ROOM = 2**35  # so that a piece stays within the 32-bit positions of an index
SHARE = 0.85


class Budget(NamedTuple):
    """In bytes, which rows take as `forms.costs` reckons them."""

    room: int
    threads: int

    @property
    def piece(self) -> int:
        """A search holds two."""
        return self.room // 2

    @property
    def task(self) -> int:
        return self.room // (self.threads + 1)

    @property
    def part(self) -> int:
        return min(self.room // 4, self.task, 2**29)

    @property
    def batch(self) -> int:
        """Of input, which takes several times as much while it is parsed."""
        return max(min(self.room // 32, 2**24), 1)


def budget(memory: int | None, workers: int) -> Budget:
    """What is left of `memory` beside all that the process holds now."""
    if memory is None:
        room = max(min(free_memory(), _free_on_windows()) // 2, LEAST_ROOM)
    else:
        taken = resident_memory() + RESERVE
        room = int((memory - taken) * SHARE)
        if room < LEAST_ROOM:
            least = 10 * math.ceil((taken + LEAST_ROOM / SHARE) / 1e7) + 10  # the next try may hold a little more
            fault = f" is {memory / 1e6:,.0f} MB, and counts what this process holds already: give at least {least}MB"
            raise bad_value(Argument("memory"), fault)
    room = min(room, MOST_ROOM)
    return Budget(room, min(threads_for(math.inf, workers), room // THREAD_ROOM + 1))


def in_bytes(memory: Any) -> int | None:
    if memory is None:
        return None
    if isinstance(memory, bool) or (not isinstance(memory, str) and not hasattr(memory, "__float__")):
        raise bad_call(Argument("memory"), f" must be a number of bytes or a size such as '2GB', not {memory!r}")
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d\d?)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", str(memory).lower())
    if match is None:
        raise bad_value(Argument("memory"), f" must be a size such as 2GB, 500MB or 1.5GiB, not {memory!r}")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def resident_memory() -> int:
    """Where the system tells only the peak so far, that."""
    if sys.platform == "win32":
        counters = (ctypes.c_uint64 * 9)(72)  # PROCESS_MEMORY_COUNTERS
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, 72)
        return int(counters[2])
    import resource

    if sys.platform == "linux":
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _free_on_windows() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[2])
    return sys.maxsize
