"""What fits in memory: a wide job gets shorter blocks, and one too wide is refused at once."""

from unbend.passes.memory import require_memory
from unbend.passes.source import BLOCK_ROWS, Source
from unbend.passes.threads import thread_count

_BYTES = 8
_BLOCK_BYTES = 64 * 2**20
_LEAST_BLOCK_ROWS = 512  # Below this, merging costs more than multiplying.
_ROWS_PER_THREAD = 8192  # A shorter table is reckoned to keep only one thread busy.


def make_room(source: Source, columns: int, advice: str, matrices: int = 1) -> Source:
    """`source`, in blocks short enough for a design of `columns` columns.

    `matrices` is how many columns × columns matrices one summary holds: the number of folds, say,
    or 0. If they cannot fit, the job is refused with `advice`, a sentence on the way out.
    """
    rows = min(max(_BLOCK_BYTES // (_BYTES * max(columns, 1)), _LEAST_BLOCK_ROWS), BLOCK_ROWS)
    # A thread holds a block and its copy; and its total, a block's summary, and their merger.
    held = 2 * min(rows, source.rows) * columns + 3 * matrices * columns**2
    threads = min(thread_count(), 1 + source.rows // _ROWS_PER_THREAD)
    job = f"Working with {columns:,} columns"
    if threads > 1:
        job = f"{job} on {threads} threads"
        advice = f"{advice} Fewer --threads need less."
    require_memory(_BYTES * (threads * held + matrices * columns**2), job, advice)
    return source if rows == BLOCK_ROWS else source.in_blocks_of(rows)
