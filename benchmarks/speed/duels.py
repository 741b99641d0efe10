"""unbend beside one peer, on each table of a folder."""

from dataclasses import dataclass

from benchmarks.folder import listed
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import Measurement, in_process


@dataclass(frozen=True)
class Duels:
    title: str
    peer: str
    tables: dict[str, tuple[Measurement, Measurement]]  # unbend's, then the peer's.
    limits: tuple[float, float]  # Times as long as the peer: on average, and on any table.


def boosted(inputs: Inputs) -> Duels:
    files = listed(inputs.tables, "medium") if inputs.tables else ()
    return Duels(
        "The default fit, assessed and printed, on the medium tables of --tables",
        "Six LightGBM fits",
        {
            path.stem: (
                in_process("boosted.unbend_fit", path, target),
                in_process("boosted.lightgbm_fits", path, target),
            )
            for path, target in files
        },
        (2, 5),
    )
