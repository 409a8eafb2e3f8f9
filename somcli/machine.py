"""How much of this machine a job may use."""

import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
ASSUMED_MEMORY = 8_000_000_000  # where the system does not say


def usable_threads() -> int:
    """The processors that this process may run on, which a scheduler may have narrowed."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager[Any]:
    """More would go on spinning against our own threads, and would round by how many there are."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def default_memory() -> int:
    """Half of what the machine, or the tightest control group around this process, allows."""
    physical = (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else ASSUMED_MEMORY
    )
    return min([physical, *_cgroup_limits()]) // 2


def _cgroup_limits() -> list[int]:
    files = []
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if not controllers:
                files.append(CGROUP_ROOT / folder / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(CGROUP_ROOT / "memory" / folder / "memory.limit_in_bytes")
    return [int(text) for text in map(_read, files) if text.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
