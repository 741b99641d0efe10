"""Every tuning number of the search. `benchmarks.accuracy --ablate` switches each rule off.

A charge is in deviance, which is also rows' worth of squared error. So is an optimism: the loss
that a choice hides by having seen the rows that are then held out.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnSettings:
    least_level_rows: int = 3  # A rarer level is not stored, and counts as the average one.
    most_levels: int = 80  # A category with more is absorbed, which is the same model but quicker.
    indicators: tuple[int, int] = (600, 2500)  # The least and the most room for them.
    rows_per_indicator: int = 8
    levels_per_mean: int = 10  # A category gets the mean of one other column for each so many.
    most_means: int = 10
    least_between: float = 0.05  # The share of that column's variance that lies between levels.
    least_units: int = 5  # The levels from which a category may have traits.
    most_within: float = 0.01  # The share of a trait's variance that may lie within them.
    season_days: int = 500  # The span from which dates can tell a season from a trend.
    most_clock_times: int = 48
    optional_errors: float = 2.0  # A calendar or a mark of gaps must beat chance by so many sd.


@dataclass(frozen=True)
class TypoSettings:
    least_rows: int = 20
    # Targets. Distances are in multiples of what `bulk` of the rows do not exceed.
    bulk: float = 0.9
    reaches: tuple[float, float] = (7.0, 3.5)  # From the resistant fits: to y, and to its asinh.
    gap: float = 2.5  # Between two neighbours' distances from the median, as a ratio.
    least_factor: float = 6.0  # A target that is fewer times off the median has lost no digit.
    absurd: float = 15.0  # Times the second largest target: no tail is so long.
    tail_chance: float = 0.005  # Below this, far rows are no part of the tail.
    tail_shares: tuple[float, float] = (0.3, 0.07)  # Between which the tail's decay is measured.
    fitted_size: tuple[int, int] = (1000, 60)  # The most rows and columns of a resistant fit.
    # Predictors.
    stray_share: float = 0.02
    stray_gap: float = 3.0  # In ranges of the column's other values.


@dataclass(frozen=True)
class TransformSettings:
    charge: float = 7.0
    free_columns: int = 10  # With more, the charge grows by twice the log of their number.
    skew_charge: float = 2.0  # For each unit of skewness that a transform adds.
    long_tail: float = 0.75  # The skewness from which a column is expected to need deskewing.
    deskewing_charge: float = 2.0  # For deskewing all long tails, and for then exempting one.
    most_columns: int = 100
    least_share: float = 0.25  # A target up to 1 is a share only if it reaches this.
    least_variation: float = 1 / 3  # Its sd over its mean, for a log link to differ from a log.


@dataclass(frozen=True)
class PenaltySettings:
    # For lines, curves, products and surfaces: the first prior variance over the noise's, and the
    # degrees of freedom that it takes to move one part's own variance half way.
    priors: tuple[tuple[float, float], ...] = ((0.3, 4.0), (0.02, 2.0), (0.005, 2.0), (0.005, 3.0))
    shared_stiffness: tuple[float, float] = (0.3, 2.0)  # Likewise: of a role's, and a predictor's.
    tolerances: tuple[float, float] = (0.05, 0.0005)  # In deviance: for each part, and each row.
    lasso_df_cost: float = 1.4  # Keeps generalized cross-validation from overfitting (Kim and Gu).
    path_length: int = 20
    stronger: float = 4.0  # The factor by which groups and times may raise a penalty, repeatedly.
    negligible_df: float = 0.02  # A curve or pair with fewer is dropped.
    clear_wald: float = 3.0  # And in a sample of the table, one that gains less beyond its df.
    # Through a link.
    trial_tolerance: float = 0.005  # The share of the deviance at which a trial fit may stop.
    most_drift: float = 0.35  # Of the working weights' logs, before cross-products are made anew.
    longest_step: float = 2.0  # Of the linear predictor, in a fit's first step.
    separated_variance: float = 4.0  # Of a linear predictor that next to nothing holds.


@dataclass(frozen=True)
class QuantileSettings:
    smoothing: float = 0.8  # How far the pinball loss is rounded, in the errors' sd.
    # The correction of a flexible model. With k knots, k² times this many rows lie in the tail.
    knot_rows: float = 16.0
    most_knots: int = 12
    least_slope: float = 0.25


@dataclass(frozen=True)
class CurveSettings:
    telling_loss: float = 0.85  # The share of the variance that lines leave, to pick a form.
    most_curves: int = 30
    full_curves: int = 8  # The weaker predictors' curves get half as many waves.
    waves: tuple[int, int] = (3, 12)  # Between these, the cube root of the rows.
    rank_share: float = 0.3  # How far a curve's waves follow the rows' ranks, and not their values.
    wave_decay: float = 1.5  # The power of its frequency by which a wave's prior sd falls.
    wave_spreads: tuple[float, float] = (6.0, 3.0)  # Of a curve's ramp, and of its first wave.
    least_strength: float = 0.3  # Of the typical line's: a predictor with a flat line may curve.
    most_paired: int = 20
    product_columns: tuple[int, int] = (40, 200)  # In one product, and in all.
    most_design_cells: int = 3_000_000
    clip: float = 3.0  # In standard deviations, for the factors of a product.
    factor_spread: float = 1.5  # An indicator varies less than a z-score does.
    surface_rows: tuple[int, int] = (60, 1500)  # With more, tables of cells do their work.
    surface_rounds: int = 4
    surface_gain: float = 0.02  # The share of the loss that a round must remove.
    surfaces_a_round: int = 8
    surface_waves: tuple[float, int] = (0.7, 6)  # Times the cube root of the rows, and at most.
    surface_levels: int = 10
    surface_decay: float = 1.25
    surface_bar: float = 0.5  # In standard errors, for each e-fold of the pairs that one beat.
    most_holidays: int = 40
    holiday_charge: float = 16.0
    # On top of that: for weekdays only; for a week that no month counts; for a day far from Easter.
    holiday_odds: tuple[float, float, float] = (2.0, 6.0, 7.0)
    holiday_window: int = 10  # Days on each side, which set the level that a day stands out from.


@dataclass(frozen=True)
class CellSettings:
    least_rows: int = 300
    columns: tuple[int, int, int] = (20, 14, 10)  # The strongest: for singles, pairs and triples.
    bins: tuple[int, int, int] = (384, 48, 16)
    most_levels: int = 300  # Each table lists its levels, so the rarer of more count as one.
    bandwidths: tuple[float, float, float] = (0.4, 1.5, 4.5)  # In bins.
    prior_rows: float = 8.0
    rate: float = 0.6
    clip: float = 5.0  # In standard deviations: how far one residual may count.
    step_charge: float = 7.0
    most_cells: int = 120_000
    haste: float = 0.5  # A step is taken if it gains this share of what the best may.
    tested_rows: int = 3000  # Enough to set intervals by.


@dataclass(frozen=True)
class WideSettings:
    crowded: tuple[int, float] = (20, 4.0)  # So many numeric columns, with so few rows for each.
    most_columns: tuple[int, int] = (300, 1000)  # That are searched: with fewer rows, and at all.
    charge: float = 3.0  # For a screened column, on top of twice the log of their number.
    patience: int = 8
    most_strong: int = 100


@dataclass(frozen=True)
class ShortSettings:
    """A term pays its charges on top of the 2 that leaving one out costs it."""

    rows: tuple[int, int] = (4000, 1000)  # Searched: for --max-terms, and for what it would cost.
    columns: tuple[int, int] = (500, 24)  # Numbers offered: as lines, and in every form.
    knots: tuple[int, int] = (3, 6)  # With under `knot_rows` rows, and with more.
    knot_rows: int = 300
    few_values: int = 10  # A number with no more has levels, too.
    most_levels: int = 12  # In one indicator; and offered singly.
    free_columns: float = 7.0
    entry: float = 4.5  # Times the log of the columns over those that are free.
    rebate: float = 1.0  # Of that 2: most columns in a small table matter a little.
    least_gain: float = 0.006  # The share of the squared error that a term must remove.
    transform_charges: tuple[float, float] = (1.0, 5.0)  # To deskew a long tail, and any other.
    hinge_charge: float = 10.0
    product_charge: tuple[float, float] = (7.0, 2.0)  # A sum, and so much times log(columns).
    in_product: float = 1.5  # On the factors' own charges.
    second_line_charge: float = 6.0
    reach: float = 3.0  # How far shuffling a factor may raise a product's fourth moment.
    crowding: float = 12.0  # All charges grow by this times the terms per row.
    concentration: float = 0.3  # Its inverse is the fewest rows that a term may rest on.
    likelihood_share: float = 0.3  # In place of the one below.
    sure: float = 3.0  # In log-odds. Rows that are surer would have no say in the terms.
    tries: int = 3
    patience: int = 2  # Further terms that may fail to gain before the search ends.
    optimism: float = 0.7  # For each unit of a term's charge, and once more.


@dataclass(frozen=True)
class ForecastSettings:
    """Lengths of time are shares of the table's span."""

    least_periods: int = 8
    regular: float = 0.9  # The share of rows or steps that must keep a calendar's rule.
    least_fill: float = 0.2  # The share of its times at which a typical series has a row.
    assessed_share: float = 1 / 3  # The last rows, which the outer folds test.
    origins: tuple[int, float] = (8, 0.4)  # Of the inner folds: how many, and the share they test.
    scored_origins: int = 3  # From how many origins a row is forecast: for choosing,
    tested_origins: int = 5  # and for intervals.
    trend_knots: tuple[int, int] = (40, 80)  # With over `fine_trend_rows` rows, and with fewer.
    fine_trend_rows: int = 3000
    trend_turns: int = 12
    shock_life: float = 0.04
    slope_life: float = 0.3
    margin: float = 5.0  # In place of the guards on the time's line and on the target.
    # For lines, curves, products and holidays: the first prior variance over the noise's.
    priors: tuple[float, ...] = (0.3, 0.02, 0.005, 1.0)
    stiffness: float = 2.0
    # Likewise for the other parts, with the most that it may be over the response's variance.
    own_priors: tuple[tuple[str, float, float], ...] = (
        ("level", 10.0, 6.0),
        ("passing", 0.3, 1.0),
        ("slope", 10.0, 100.0),
        ("season", 0.3, 2.0),
    )
    stretches: int = 150  # Of time, within which residuals may run together.
    least_turns: float = 1.4  # Of a cycle, before it gets a season.
    least_f: float = 3.0  # For a cycle in times that are mere counts.
    year_waves: int = 16
    curves: tuple[int, int] = (8, 6)  # How many, and their waves.
    most_paired: int = 5
    pair_room: tuple[int, int] = (500, 2_200_000)  # In columns, and in cells of the design.
    stronger: float = 30.0  # The factor on a doubtful group's penalty.
    stronger_gain: float = 0.2  # Of the forward loss: what that must gain,
    memory_gain: float = 0.01  # and a shorter memory.
    half_lives: tuple[float, ...] = (0.3, 0.1)
    faint: float = 0.2  # A row with less recency no longer tells how the model errs.
    inflation: float = 1.2  # Of forward errors, for intervals.
    errors_alike: float = 20.0  # So many forward errors tell as much as one independent one.
    most_df: float = 20.0
    unseen_break: float = 0.12  # A few origins seldom show a lasting one, so this much is shared.


@dataclass(frozen=True)
class SeriesSettings:
    """For a table of many series. Lengths of time are in periods."""

    least_ahead: int = 12  # The distance tested is the fewest whole cycles that reach this,
    most_ahead: float = 1 / 6  # but no more than this share of the table.
    stretch: int = 12  # Shared effects are measured within stretches of one series this long.
    shared_rows: int = 120_000  # The most from which they are.
    trial_gain: float = 0.02  # Of the forward error: what curves, or no other column, must gain.
    adding_gain: float = 0.02  # Of the loss: what effects must gain by adding, not multiplying.
    typo_factor: float = 10.0  # Over every other value in its series.
    seasonal_turns: int = 20  # Of the longest cycle: the most that are remembered.
    memories: tuple[float, ...] = (0.5, 0.75, 0.95)  # What a turn counts beside the next.
    season_clip: float = 3.0  # In sds.
    season_prior: float = 10.0  # In rows: the pull of a series' seasonal weights toward all's.
    smoothed_periods: int = 200
    rates: tuple[float, ...] = (0.05, 0.15, 0.3, 0.6, 1.0)  # Of the level.
    # The trend's rate over the level's, and its damping.
    trends: tuple[tuple[float, float], ...] = ((0, 0), (0.01, 1), (0.1, 0.97), (0.5, 0.9))
    first_trend: float = 0.5  # Over the rows so far: the least rate of a trend.
    error_life: float = 0.3  # The half-life of an error, as a share of the periods.
    sharpness: float = 0.8  # For each row: how much a lower error raises a smoother's weight,
    most_evidence: float = 40.0  # counting up to so many rows.
    scale_sharpness: float = 4.0  # The two scales' weights go as this power of their precision.
    trend_prior: float = 10.0  # With so many rows, half of a series' trend is the typical one.
    error_prior: float = 5.0  # In rows: what the typical series counts for in the size of an error.
    past_knots: int = 12
    interval_origins: int = 3
    interval_series: int = 500
    interval_prior: float = 200.0  # In errors: the pull of their quantiles toward Student's.


@dataclass(frozen=True)
class ChoiceSettings:
    """See `select.criterion`."""

    step_charge: float = 2.5
    step_margin: float = 0.0025  # A share of the error.
    form_charge: float = 6.0  # For a transform of the target, or a link.
    least_gain: float = 1.0  # In rows' worth: what a transform, or a stronger penalty, must gain.
    likelihood_share: float = 0.05
    optimism: float = 0.4  # For each penalty that was set on the rows then held out.
    ample_rows: int = 40  # For each degree of freedom, to take curves' leverage as its average.


@dataclass(frozen=True)
class GuardSettings:
    """How far beyond the training values a model goes, in their ranges."""

    close_correlation: float = 0.5  # With the target, for a line to get the next two margins.
    line_margin: float = 0.5
    tail_margin: float = 10.0  # Times the excess of a long tail.
    long_tail: float = 0.3  # What the outer tenth of the rows may span before it is long.
    weak_margin: float = 0.1  # For any other line.
    plain_margin: float = 3.0  # For a target that is not transformed.
    target_margin: float = 0.5  # For one that is, or else
    tail_reach: float = 3.0  # this, in ranges of its ten greatest values.


@dataclass(frozen=True)
class IntervalSettings:
    inflation: tuple[float, float] = (1.0, 1.5)  # An optimism: for each penalty, and each choice.
    student_rows: float = 40.0  # The weight of Student's t against the errors' own quantiles.
    # In rows: how firmly the errors' size and the mean's correction are held level between knots.
    stiffness: tuple[float, float] = (8.0, 30.0)
    most_knots: int = 11
    noise_charge: float = 12.0  # For the predictors to say anything of the errors' size.
    noise_rows: int = 5000
    least_noise: float = 0.1
    leverage_columns: int = 150  # A model stores the leverage of so many, and the rest's average.
    overlap: float = 1.3  # On the standard error of a ratio from the outer folds,
    unseen_choice: float = 2.0  # and added to it in quadrature, over the rows.


@dataclass(frozen=True)
class ChanceSettings:
    """Of the broken line that corrects a yes/no model's log-odds."""

    knots: tuple[float, ...] = (-3.0, -1.5, 0.0, 1.5, 3.0)  # At chances of 5, 18, 50, 82 and 95%.
    slope_sd: float = 0.5  # The prior sd of each piece's slope, around 1.
    least_slope: float = 0.1  # Above 0, so that the rows keep their order.
    charge: float = 2.0  # For each of its degrees of freedom.
    equation_charge: float = 10.0  # On top, where an equation would no longer give the chance.


@dataclass(frozen=True)
class Settings:
    sample_rows: int = 40_000
    sample_cells: int = 20_000_000
    ample_rows: int = 200_000  # With more, half of the rows teach an outer fold all but as much.
    quantiles: QuantileSettings = QuantileSettings()
    costly_cells: int = 20_000  # Rows times terms.
    inner_folds: int = 10
    stricter_folds: int = 3
    stricter_rows: int = 5000
    columns: ColumnSettings = ColumnSettings()
    typos: TypoSettings = TypoSettings()
    transforms: TransformSettings = TransformSettings()
    penalties: PenaltySettings = PenaltySettings()
    curves: CurveSettings = CurveSettings()
    cells: CellSettings = CellSettings()
    wide: WideSettings = WideSettings()
    short: ShortSettings = ShortSettings()
    forecast: ForecastSettings = ForecastSettings()
    series: SeriesSettings = SeriesSettings()
    choice: ChoiceSettings = ChoiceSettings()
    guards: GuardSettings = GuardSettings()
    intervals: IntervalSettings = IntervalSettings()
    chances: ChanceSettings = ChanceSettings()


DEFAULTS = Settings()
