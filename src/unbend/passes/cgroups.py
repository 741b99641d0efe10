"""The limits that a container or a batch system sets on Linux, in either version of cgroups."""

from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def memory_limits() -> list[int]:
    """In bytes."""
    limits = _read("", "memory.max") + _read("memory", "memory.limit_in_bytes")
    return [size for (size,) in limits]


def cpu_limits() -> list[int]:
    """In cores, rounded up."""
    quotas = _read("", "cpu.max") + _read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return [-(-quota // period) for quota, period in quotas if quota > 0]


def _read(controller: str, *files: str) -> list[list[int]]:
    """The numbers in `files`, for the process's own group and each above it that sets them."""
    own = Path()
    found = []
    with suppress(OSError):
        for _, names, path in (line.split(":", 2) for line in MEMBERSHIP.read_text().splitlines()):
            if controller in names.split(","):
                own = Path(path.lstrip("/"))
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):  # No such group, or "max".
            texts = ((ROOT / controller / group / file).read_text() for file in files)
            found.append(list(map(int, " ".join(texts).split())))
    return found
