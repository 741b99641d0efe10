"""The sections of the HTML report, one to a file, each with its charts."""

from unbend.render.report import (
    checks,
    data,
    forecast,
    levels,
    model,
    opening,
    penalty,
    scaling,
    series,
    transforms,
)

__all__ = [
    "checks",
    "data",
    "forecast",
    "levels",
    "model",
    "opening",
    "penalty",
    "scaling",
    "series",
    "transforms",
]
