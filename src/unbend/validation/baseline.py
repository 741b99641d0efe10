"""Plain least squares or logistic regression, against which a search is measured."""

from unbend.fitting.estimate import Diverged, Estimate, estimate
from unbend.fitting.spec import Spec
from unbend.passes.source import Source


def baseline(spec: Spec, source: Source, tolerance: float | None = 1e-10) -> Estimate:
    """Never refuses: surplus columns are aliased, and a fit that diverges is taken as it stands."""
    try:
        return estimate(spec, source, tolerance=tolerance)
    except Diverged as error:
        if error.last is None:
            raise
        return error.last
