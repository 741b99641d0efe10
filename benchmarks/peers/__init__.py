"""Other tools, as fit-and-predict functions, for the accuracy and the speed benchmarks."""

from collections.abc import Sequence
from importlib.util import find_spec

from benchmarks.peers import boosted, r, scikit
from benchmarks.peers.jobs import Job, Outcome

PEERS = (*r.PACKAGES, *scikit.MODELS, *boosted.MODULES)
__all__ = ["PEERS", "Job", "Outcome", "fit_and_predict", "installed"]


def installed(peer: str) -> bool:
    if peer in r.PACKAGES:
        return r.has_package(r.PACKAGES[peer])
    return find_spec(boosted.MODULES.get(peer, "sklearn")) is not None


def fit_and_predict(peer: str, jobs: Sequence[Job], threads: int = 1) -> list[Outcome]:
    """One outcome for each job. Give many jobs at once: R is started once for the call."""
    module = r if peer in r.PACKAGES else scikit if peer in scikit.MODELS else boosted
    return module.fit_and_predict(peer, jobs, threads)
