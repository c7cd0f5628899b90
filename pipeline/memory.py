"""How much memory a command may plan on."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """Half of what the machine, the job's cgroup and `ulimit` allow. Other work gets the rest."""
    return min([int(psutil.virtual_memory().total), *_cgroup_limits(), *_ulimits()]) // 2


def _cgroup_limits() -> Iterator[int]:
    """Of this process's cgroup and each one above it, in version 2's layout or version 1's."""
    groups = {PurePosixPath("/")}
    with suppress(OSError, IndexError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            fields = line.split(":", 2)
            if fields[1] == "" or "memory" in fields[1].split(","):
                groups |= {PurePosixPath(fields[2]), *PurePosixPath(fields[2]).parents}
    for group in groups:
        for folder, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
            with suppress(OSError, ValueError):  # absent, or `max`
                yield int((_CGROUPS / folder / str(group).lstrip("/") / name).read_text())


def _ulimits() -> Iterator[int]:
    if sys.platform != "win32":
        import resource

        limits = (
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        )
        yield from (limit for limit in limits if limit != resource.RLIM_INFINITY)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e15 else f"{size / 1e9:.1e} GB"
