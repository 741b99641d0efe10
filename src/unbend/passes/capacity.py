"""What fits in memory: a wide job gets shorter blocks, and one too wide is refused at once."""

import sys

from unbend.errors import UnbendError
from unbend.passes.cgroups import memory_limits
from unbend.passes.source import BLOCK_ROWS, Source
from unbend.passes.threads import thread_count

_BYTES = 8
_BLOCK_BYTES = 64 * 2**20
_LEAST_BLOCK_ROWS = 512  # Below this, merging costs more than multiplying.
_SURELY_FREE = 64 * 2**20  # Smaller jobs are not worth the look.


def make_room(source: Source, columns: int, advice: str, matrices: int = 1) -> Source:
    """`source`, in blocks short enough for a design of `columns` columns.

    `matrices` is how many columns × columns matrices one summary holds: the number of folds, say,
    or 0. If they cannot fit, the job is refused with `advice`, a sentence on the way out.
    """
    rows = min(max(_BLOCK_BYTES // (_BYTES * max(columns, 1)), _LEAST_BLOCK_ROWS), BLOCK_ROWS)
    # A thread holds a block and its copy; and its total, a block's summary, and their merger.
    held = 2 * min(rows, source.rows) * columns + 3 * matrices * columns**2
    threads = min(thread_count(), 1 + source.rows // BLOCK_ROWS)
    job = f"Working with {columns:,} columns"
    if threads > 1:
        job = f"{job} on {threads} threads"
        advice = f"{advice} Fewer --threads need less."
    require_memory(_BYTES * (threads * held + matrices * columns**2), job, advice)
    return source if rows == BLOCK_ROWS else source.in_blocks_of(rows)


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
