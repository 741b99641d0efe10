"""The shape of some values, for drawing: bars, a density, and what each scaling makes of them."""

from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Floats
from unbend.profiling.records import ColumnProfile
from unbend.profiling.tallies import count_cells, make_histogram
from unbend.terms.transforms import Standardize

TRIM = 0.05
_NODES = 120


@dataclass(frozen=True)
class Shape:
    """`heights` and `density` are in rows to a bar."""

    edges: Floats
    heights: Floats
    nodes: Floats
    density: Floats
    skewness: float


def shape_of(values: Floats) -> Shape | None:
    """None if the values do not vary."""
    x = values[np.isfinite(values)]
    if not len(x) or not (span := float(np.ptp(x))):
        return None
    low = float(x.min())
    high = float(x.max())
    bins = 10 if len(x) < 150 else 20 if len(x) < 2000 else 30
    cells = count_cells(x, low, high)
    histogram = make_histogram(cells, low, high, bool((x % 1 == 0).all()), bins)
    edges = np.array(histogram.edges)
    unit = (x - low) / span
    bar = (edges[1] - edges[0]) / span
    # Silverman's rule, but never so narrow that the curve towers over the bars.
    quartiles = np.quantile(unit, [0.25, 0.75])
    width = max(0.9 * min(unit.std(), np.ptp(quartiles) / 1.34) * len(x) ** -0.2, bar / 2)
    nodes = np.linspace(edges[0], edges[-1], _NODES)
    gaps = ((nodes - low) / span)[:, None] - (np.arange(len(cells)) + 0.5) / len(cells)
    density = _normal(gaps / width) @ cells * bar / width
    skewness = float((((unit - unit.mean()) / unit.std()) ** 3).mean())
    return Shape(edges, np.array(histogram.counts, dtype=float), nodes, density, skewness)


def normal_curve(z: Floats, shape: Shape) -> Floats:
    """The bars that as many normal z-scores would have."""
    return _normal(z) * shape.heights.sum() * (shape.edges[1] - shape.edges[0])


def shares_within(z: Floats) -> list[float]:
    """Of 1, 2 and 3 standard deviations."""
    sizes = np.abs(z[np.isfinite(z)])
    return [float((sizes <= limit).mean()) for limit in (1, 2, 3)]


def z_score(column: ColumnProfile) -> Standardize:
    assert column.mean is not None and column.sd
    return Standardize(column.mean, column.sd)


def min_max(column: ColumnProfile) -> Standardize:
    assert column.min is not None and column.max is not None
    return Standardize(column.min, column.max - column.min)


def trimmed_min_max(values: Floats) -> Standardize | None:
    """None if nothing varies once the tails are gone."""
    low, high = np.nanquantile(values, [TRIM, 1 - TRIM]).tolist()
    return Standardize(low, high - low) if low < high else None


def _normal(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def complete(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    both = np.isfinite(x) & np.isfinite(y)
    return x[both], y[both]


def correlation(x: Floats, y: Floats) -> float | None:
    x, y = complete(x, y)
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return None
    return float(np.corrcoef((x - x[0]) / np.ptp(x), (y - y[0]) / np.ptp(y))[0, 1])
