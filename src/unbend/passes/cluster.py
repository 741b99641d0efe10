"""Map-and-merge as a Dask graph: rows stay on the workers, and only summaries travel.

Every task is pure, so Dask replaces a lost worker's share by running it again.
"""

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from unbend import __version__
from unbend.errors import UnbendError, missing_extra
from unbend.passes.progress import progress
from unbend.passes.source import Merge, Piece, Summary, Workers

try:
    import dask
    import distributed
    from dask.delayed import Delayed, delayed
except ImportError:
    raise missing_extra("Working on Dask", "dask") from None

_PATIENCE = 10  # Seconds, for the scheduler to answer and for a first worker to join.
_MOST_RETURNED = 64  # Summaries that come back in a pass; beyond that, workers merge them first.
_MOST_MERGED = 8  # Summaries that one task holds.


class Cluster(Workers):
    """The cluster at `address` or, with none, wherever Dask would compute by default.

    A piece may be a Dask `Delayed`, such as a dataframe's partition: `work` receives its value.
    """

    def __init__(self, address: str | None = None) -> None:
        self._client: Any = None
        if address is None:
            with suppress(ValueError):  # There is no client.
                self._client = distributed.get_client()
        else:
            self._connect(address)
        if self._client is not None:
            _require_same_version(self._client)

    def _connect(self, address: str) -> None:
        try:
            self._client = distributed.Client(  # type: ignore[no-untyped-call]
                address, timeout=_PATIENCE, set_as_default=False
            )
            weakref.finalize(self, self._client.close)
            self._client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError, TypeError):
            if self._client:
                raise UnbendError(
                    f'The Dask scheduler has no workers. Start some with "dask worker {address}".'
                ) from None
            raise UnbendError(
                f'No Dask scheduler answers at "{address}". Start one with "dask scheduler", and '
                "give --scheduler the address that it prints."
            ) from None

    def map_merge(
        self,
        work: Callable[[int, Piece], Summary],
        pieces: Sequence[Piece],
        merge: Merge[Summary],
        label: str = "Passing over rows",
    ) -> Summary:
        tasks = _graph(work, pieces, merge)
        if self._client is None:
            return reduce(merge, dask.base.compute(*tasks))  # type: ignore[no-untyped-call]
        futures = self._client.compute(tasks)
        try:
            with progress(len(futures), label) as advance:
                total = futures[0].result()
                for future in futures[1:]:
                    advance(1)
                    total = merge(total, future.result())
            return total
        except distributed.KilledWorker:
            raise UnbendError(
                "Several Dask workers died on the same piece of the table, most likely for lack "
                "of memory. Give them more, or use smaller partitions."
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise UnbendError(f"The Dask scheduler dropped the work ({error.reason}).") from None
        finally:
            for future in futures:  # After Ctrl-C or an error, the cluster stops too.
                future.release()

    def fetch(self, piece: Piece) -> Piece:
        return (
            piece.compute(scheduler=self._client) if dask.base.is_dask_collection(piece) else piece
        )


def _graph(
    work: Callable[[int, Piece], Summary],
    pieces: Sequence[Piece],
    merge: Merge[Summary],
) -> list[Delayed]:
    """A few tasks whose results, merged in order, are the summary of every piece."""
    summarize = _whole(work)
    combine = _whole(lambda *summaries: reduce(merge, summaries))
    run = delayed(_run, pure=False)
    tasks = [
        run(summarize, index, piece if isinstance(piece, Delayed) else _whole(piece))
        for index, piece in enumerate(pieces)
    ]
    while len(tasks) > _MOST_RETURNED:
        starts = range(0, len(tasks), _MOST_MERGED)
        tasks = [run(combine, *tasks[i : i + _MOST_MERGED]) for i in starts]
    return tasks


def _whole(value: object) -> Delayed:
    """One node of the graph, sent once, which Dask neither hashes nor looks inside."""
    return delayed(value, traverse=False, pure=False)


def _run(function: Callable[..., Summary], *arguments: object) -> Summary:
    with np.errstate(all="ignore"):  # As in `computing`.
        return function(*arguments)


def _require_same_version(client: Any) -> None:
    def installed() -> str:  # Nested, so that a worker without unbend can still run it.
        try:
            import unbend
        except ImportError:
            return "no unbend"
        return f"unbend {unbend.__version__}"

    # A worker that cannot answer is on its way out, and will get no work.
    for worker, found in client.run(installed, on_error="ignore").items():
        if found != f"unbend {__version__}":
            raise UnbendError(
                f"The Dask worker at {worker} has {found}. Install unbend {__version__} on every "
                "worker."
            )
