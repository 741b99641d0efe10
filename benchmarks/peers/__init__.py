"""Other tools, as fit-and-predict functions, for the accuracy and the speed benchmarks."""

from collections.abc import Sequence

from benchmarks.peers import r, scikit
from benchmarks.peers.jobs import Job, Outcome

PEERS = (*r.PACKAGES, *scikit.MODELS)
__all__ = ["PEERS", "Job", "Outcome", "fit_and_predict", "installed"]


def installed(peer: str) -> bool:
    return r.has_package(r.PACKAGES[peer]) if peer in r.PACKAGES else scikit.installed()


def fit_and_predict(peer: str, jobs: Sequence[Job], threads: int = 1) -> list[Outcome]:
    """One outcome for each job. Give many jobs at once: R is started once for the call."""
    return (r if peer in r.PACKAGES else scikit).fit_and_predict(peer, jobs, threads)
