"""How much memory and how many cores a command may plan on."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """Half of what the machine, the job's cgroup and `ulimit` allow. Other work gets the rest."""
    return min([int(psutil.virtual_memory().total), *_cgroup_memory(), *_ulimits()]) // 2


def cpu_quota() -> int | None:
    """The cores' worth of time that the job's cgroup allows, rounded up; None without a limit."""
    quotas = []
    for folder in _cgroup_folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # absent, or `max`
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                quotas += [ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


def _cgroup_memory() -> Iterator[int]:
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # absent, or `max`
                yield int((folder / name).read_text())


def _cgroup_folders(controller: str) -> list[Path]:
    """Of this process's cgroup and each one above it, in version 2's layout and version 1's."""
    groups = {PurePosixPath("/")}
    with suppress(OSError, IndexError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            fields = line.split(":", 2)
            if fields[1] == "" or controller in fields[1].split(","):
                groups |= {PurePosixPath(fields[2]), *PurePosixPath(fields[2]).parents}
    return [_CGROUPS / top / str(group).lstrip("/") for group in groups for top in ("", controller)]


def _ulimits() -> Iterator[int]:
    if sys.platform != "win32":
        import resource

        limits = (
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        )
        yield from (limit for limit in limits if limit != resource.RLIM_INFINITY)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e15 else f"{size / 1e9:.1e} GB"
