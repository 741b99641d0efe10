"""The base of likelihoods that predict something other than a mean, such as a median or a chance.

Their `mean` is that prediction. It is what drivers, what-ifs, `explain` and exports speak of.
"""

from unbend.model.likelihood import Likelihood
from unbend.passes.blocks import Floats

# Or one held-out row, of a level that its fold lacks or in a thin tail, would decide the loss.
LEAST_CHANCE = 1e-6


class Distribution(Likelihood):
    # For each unit of weight, that of a weak prior on its own parameters. A search needs one, or
    # with few rows and many terms they would run off to 0 or to infinity.
    prior: float = 0.0

    of_mean = False

    def working(self, y: Floats, eta: Floats, mean: Floats | None = None) -> tuple[Floats, Floats]:
        gradient, curvature, *_ = self.derivatives(y, eta, None)
        return eta + gradient / curvature, curvature

    def eta_at(self, share: float, eta: Floats, variance: Floats) -> Floats:
        """The eta whose prediction is this quantile of a new row. `variance` is that of eta."""
        raise NotImplementedError
