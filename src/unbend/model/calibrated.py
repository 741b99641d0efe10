"""The outcome of a searched model: its mean and intervals come from held-out residuals."""

from unbend.model.outcome import Outcome


class Calibrated(Outcome, frozen=True, tag="calibrated"):
    pass
