"""How much memory is free, and refusing a job that needs more."""

import sys

from unbend.errors import UnbendError
from unbend.passes.cgroups import memory_limits

_SURELY_FREE = 64 * 2**20  # Smaller jobs are not worth the look.


def require_memory(size: float, job: str, advice: str) -> None:
    """Refuse `job`, the subject of a sentence, unless `size` bytes are free."""
    if size > _SURELY_FREE and size > (free := free_memory()):
        needed = _in_words(size)
        left = _in_words(free)
        raise UnbendError(f"{job} needs about {needed} of memory, and {left} is free. {advice}")


def free_memory() -> int:
    """Bytes that this process can still take, under the machine's, a container's and its limits."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        free += [limit - used.rss for limit in memory_limits()]
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(min(free), 0)


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
