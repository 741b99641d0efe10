"""The outcome of a written model: Student's t intervals, and Duan's smearing for the mean."""

from unbend.model.outcome import Outcome


class Classical(Outcome, frozen=True, tag="classical"):
    pass
