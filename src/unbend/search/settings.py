"""Every tuning number of the search. `benchmarks.accuracy --ablate` switches each rule off.

A charge is in deviance, which is also rows' worth of squared error.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    # Rows and columns.
    sample_rows: int = 40_000
    sample_cells: int = 20_000_000
    ample_rows: int = 200_000  # With more, half of the rows teach an outer fold all but as much.
    least_level_rows: int = 3  # A rarer level is not stored, and counts as the average one.
    most_levels: int = 80  # A category with more is absorbed, which is the same model but quicker.
    most_indicators: int = 600
    most_numbers: int = 300
    levels_per_mean: int = 10  # A category gets the mean of one other column for each so many.
    stray_gap: float = 3.0  # In ranges of the column's other values.
    stray_charge: float = 5.0  # How many mistyped rows' worth such values must gain to stay.
    tail_chance: float = 0.005  # Below this, far rows are no part of the tail.
    unbelievable: tuple[float, ...] = (7.0, 3.5, 2.0, 5.5, 0.6)  # See inputs/believed.py.

    # Transforms.
    transform_charge: float = 7.0
    skew_charge: float = 2.0  # For each unit of skewness that a transform adds.
    long_tail: float = 0.75  # The skewness from which a column is expected to need evening out.
    evening_charge: float = 2.0  # For evening out all long tails, and for then exempting one.

    # Curves and pairs. By kind of part: its first prior variance, and how firmly it is held.
    priors: tuple[tuple[float, float], ...] = ((0.3, 4.0), (0.02, 2.0), (0.005, 2.0), (0.005, 3.0))
    evidence_tolerance: float = 1.0
    flexed_forms: int = 2  # Of the target, besides the plainest; but only the best one,
    costly_cells: int = 20_000  # past so many rows times terms,
    telling_loss: float = 0.85  # if lines leave under this share of the variance.
    most_curves: int = 30
    full_curves: int = 8  # The weaker predictors' curves get half as many waves.
    most_waves: int = 14
    most_paired: int = 20
    most_product_columns: int = 200
    most_design_cells: int = 3_000_000
    surface_rounds: int = 4
    surface_rows: tuple[int, int] = (60, 1500)  # With more, tables of cells do their work.
    rank_share: float = 0.3  # How far a curve's waves follow the rows' ranks, and not their values.
    wave_decay: float = 1.5

    # Tables of cells.
    cell_rows: int = 300
    cell_columns: tuple[int, int, int] = (20, 14, 10)  # Strongest, for singles, pairs and triples.
    cell_bins: tuple[int, int, int] = (384, 48, 16)
    cell_bandwidths: tuple[float, float, float] = (0.4, 1.5, 4.5)  # In bins.
    cell_prior_rows: float = 8.0
    cell_rate: float = 0.6
    cell_charge: float = 5.0
    table_charge: float = 7.0
    most_cells: int = 120_000
    cell_haste: float = 0.7  # A step is taken if it gains this share of what the best may.
    cell_optimism: float = 3.0  # For each step.

    # Forecasts. Lengths of time are shares of the table's span.
    least_periods: int = 8
    assessed_share: float = 1 / 3  # The last rows, which the outer folds test.
    origins: tuple[int, float] = (8, 0.4)  # Of the inner folds: how many, and the share they test.
    scored_origins: int = 3  # From how many origins a row is forecast: for choosing,
    tested_origins: int = 5  # and for intervals.
    trend_knots: tuple[int, int] = (40, 80)  # With many rows, and with few.
    fine_trend_rows: int = 3000
    trend_turns: int = 12
    series_knots: int = 12
    shock_life: float = 0.04
    slope_life: float = 0.3
    trend_margin: float = 5.0  # In place of the two margins under Guards.
    # By kind of part: its first prior variance over the noise's, and its most over the response's.
    forecast_priors: tuple[tuple[str, float, float], ...] = (
        ("level", 10.0, 6.0),
        ("passing", 0.3, 1.0),
        ("slope", 10.0, 100.0),
        ("trend", 1.0, 100.0),
        ("season", 0.3, 2.0),
    )
    stretches: int = 150  # Of time, within which residuals may run together.
    year_waves: int = 16
    season_decay: float = 1.0
    most_holidays: int = 40
    holiday_charge: float = 16.0
    forecast_curves: int = 8
    forecast_paired: int = 5
    forecast_pair_columns: int = 500
    forecast_pair_cells: int = 2_200_000
    forecast_firmer: float = 30.0
    forecast_margin: float = 0.2  # Of the forward loss: what a firmer penalty must gain,
    memory_margin: float = 0.01  # and a shorter memory.
    half_lives: tuple[float, ...] = (0.3, 0.1)
    forward_caution: float = 1.2
    errors_alike: float = 20.0
    forward_df: float = 20.0

    # Short equations. A term pays its charges on top of the 2 that leaving one out costs it.
    short_rows: tuple[int, int] = (4000, 1000)  # Searched: for --max-terms, and for what it costs.
    short_columns: tuple[int, int] = (500, 24)  # Numbers offered: as lines, and in every form.
    short_knots: tuple[int, int] = (3, 6)  # With under `short_knot_rows` rows, and with more.
    short_knot_rows: int = 300
    short_group: int = 12  # The most levels in one indicator.
    short_free_columns: float = 7.0
    short_rebate: float = 1.0  # Of that 2: most columns in a small table matter a little.
    short_entry: float = 4.5  # Times the log of the columns over those that are free.
    short_bend: tuple[float, float] = (1.0, 5.0)  # One that evens out a long tail, and any other.
    short_hinge: float = 10.0
    short_product: tuple[float, float] = (7.0, 2.0)  # A sum, and so much times the log of columns.
    short_in_product: float = 1.5  # On the factors' own charges.
    short_again: float = 6.0  # For a column's second line.
    short_crowding: float = 12.0  # All charges grow by this times the terms per row.
    short_least_gain: float = 0.006  # The share of the squared error that a term must remove.
    short_concentration: float = 0.3  # Its inverse is the fewest rows that a term may rest on.
    short_reach: float = 3.0  # How far shuffling a factor may raise a product's fourth moment.
    short_wide_target: float = 0.33  # Its sd over its mean, from which the next one applies.
    short_form_charge: float = 2.0
    short_likelihood_share: float = 0.3
    short_tries: int = 3
    short_patience: int = 2  # Further terms that may fail to gain before the search ends.
    short_optimism: float = 0.7  # For each unit of a term's charge, and once more.

    # Choosing. A candidate's score is the log of its held-out loss, and then:
    optimism: float = 0.4  # For each penalty that was set on the rows then held out.
    screening_optimism: float = 10.0  # For the few columns picked from a crowd.
    likelihood_share: float = 0.05
    equation_charge: float = 2.0  # For anything but the mean.
    form_charge: float = 6.0  # For a transform of the target, or a link.
    flexible_charge: float = 2.0
    lasso_charge: float = 3.0
    tie_errors: float = 0.5  # Paired standard errors within which the simpler candidate wins,
    tie_share: float = 0.005  # and likewise a share of the error.
    earning_charge: float = 1.0  # What a transform must gain to stay.
    blend_rows: float = 30.0  # The gain at which the simple equation's share has fallen to 1 / e.
    firmer: tuple[float, ...] = (4, 16, 64, 256, 1024)  # Penalties tried for groups and times.

    # Guards, in ranges of the training values.
    leading_correlation: float = 0.5  # With the target, for a line to get the next two margins.
    line_margin: float = 0.5
    tail_margin: float = 10.0  # Times the excess of a long tail.
    weak_margin: float = 0.1  # For any other line.
    target_margin: float = 0.5
    tail_reach: float = 3.0  # The same, in ranges of the target's ten greatest values.

    # Intervals.
    caution: float = 1.0  # For each penalty; half as much again for each other choice.
    student_rows: float = 40.0  # The weight of Student's t against the errors' own quantiles.
    overlap: float = 1.3  # On the standard error of a ratio from the outer folds,
    unseen_choice: float = 2.0  # and added to it in quadrature, over the rows.


DEFAULTS = Settings()
